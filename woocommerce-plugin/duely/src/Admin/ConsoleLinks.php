<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Admin;

use Duely\WooCommerce\Migration\Takeover;
use Duely\WooCommerce\Orders\FixedTerms;
use Duely\WooCommerce\Settings;

/** Leads from a checkout's order, a renewal's order or a migrated subscription to Duely's console. */
final class ConsoleLinks
{
    public static function register(): void
    {
        add_action('woocommerce_admin_order_data_after_order_details', self::show(...));
    }

    private static function show(\WC_Order $order): void
    {
        $ids = array_filter([...FixedTerms::started($order), $order->get_meta(FixedTerms::SUBSCRIPTION), Takeover::of($order)]);
        foreach (Settings::url() ? array_unique($ids) : [] as $id) {
            printf(
                '<p class="form-field form-field-wide duely-console">%s <a href="%s" target="_blank" rel="noopener">%s</a></p>',
                esc_html__('Billed by Duely as', 'duely'),
                esc_url(Settings::consoleUrl($id)),
                esc_html($id),
            );
        }
    }
}
