<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Admin;

use Duely\WooCommerce\{Api, Failure, Refused, Settings};
use Duely\WooCommerce\Checkout\{HostedGateway, Methods};
use Duely\WooCommerce\Events\Webhook;

/** What stands between this shop and a subscription that renews. It changes nothing in Duely. */
final class ConnectionTest
{
    /** @return list<array{bool, string}> whether each thing is well, and what was found */
    public static function run(): array
    {
        return [self::api(), self::webhook(), ...self::gateways()];
    }

    /** Only a key that may write gets as far as hearing that there is no such subscription. */
    private static function api(): array
    {
        try {
            Api::patient()->get('/subscriptions?limit=1');
            Api::patient()->command('connection-test', 'portal-link');
        } catch (Failure $failure) {
            if (!$failure instanceof Refused || !str_contains($failure->getMessage(), 'connection-test')) {
                /* translators: %s: the reason */
                return [false, sprintf(__('Not connected: %s.', 'duely'), rtrim($failure->getMessage(), '.'))];
            }
        }
        return [true, __('Connected: Duely answers and accepts the key.', 'duely')];
    }

    private static function webhook(): array
    {
        $heard = (int) get_option(Webhook::LAST_HEARD);
        return $heard && Settings::webhookSecret()
            /* translators: %s: "5 minutes" */
            ? [true, sprintf(__('The latest webhook came %s ago.', 'duely'), human_time_diff($heard))]
            : [false, __('No webhook has come yet. Without them, roles follow within five minutes.', 'duely')];
    }

    private static function gateways(): array
    {
        $enabled = array_filter(WC()->payment_gateways()->payment_gateways(), fn ($gateway) => $gateway->enabled === 'yes');
        unset($enabled[HostedGateway::ID]);
        $names = fn (array $gateways) => implode(', ', array_map(fn ($gateway) => $gateway->get_method_title(), $gateways));
        [$offered, $hidden] = [array_intersect_key($enabled, Methods::readers()), array_diff_key($enabled, Methods::readers())];
        return array_filter([
            $offered
                /* translators: %s: payment methods */
                ? [true, sprintf(__('Offered for subscriptions: %s.', 'duely'), $names($offered))]
                : [false, __('None of the shop’s payment methods can renew.', 'duely')],
            /* translators: %s: payment methods */
            $hidden ? [false, sprintf(__('Hidden when the cart renews: %s.', 'duely'), $names($hidden))] : null,
        ]);
    }
}
