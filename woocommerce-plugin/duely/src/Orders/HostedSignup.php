<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Account\Subscriber;
use Duely\WooCommerce\{Api, Mutex};
use Duely\WooCommerce\Checkout\{HostedGateway, Schedule};

/** An order with nothing due, from its signup until the buyer has saved a method on Duely's page. */
final class HostedSignup
{
    private const SENT = '_duely_hosted_signup';

    public static function register(): void
    {
        add_action('duely_subscription_event', self::follow(...));
    }

    public static function isAwaited(\WC_Order $order): bool
    {
        return $order->has_status('on-hold') && $order->get_payment_method() === HostedGateway::ID;
    }

    /** Only the very same signup gets a fresh link. */
    public static function remember(\WC_Order $order, Schedule $schedule, array $signup): void
    {
        if ($order->get_payment_method() === HostedGateway::ID) {
            $item = $order->get_items()[array_key_first($schedule->lines)];
            $item->update_meta_data(self::SENT, $signup);
            $item->save();
        }
    }

    /** Null unless its buyer has yet to save a method. */
    public static function paymentUrl(string $subscription): ?string
    {
        $signup = self::firstItem($subscription)?->get_meta(self::SENT);
        return $signup ? Api::patient()->post('/subscriptions', $signup)['payment_url'] ?? null : null;
    }

    private static function follow(array $event): void
    {
        $item = self::firstItem($event['data']['subscription_id']);
        if ($item?->get_meta(self::SENT)) {
            Mutex::onOrder($item->get_order_id(), 5, self::finish(...));
        }
    }

    /** Once none of its subscriptions waits any more. */
    private static function finish(\WC_Order $order): void
    {
        if (!self::isAwaited($order) || FixedTerms::unstarted($order)) {
            return;
        }
        $subscriptions = array_filter(array_map(Api::patient()->subscription(...), FixedTerms::started($order)));
        $open = array_diff(array_column($subscriptions, 'status'), Subscriber::ENDED);
        if (!$open) {
            $order->update_status('cancelled', __('No payment method was saved.', 'duely'));
        } elseif (!in_array('scheduled', $open, true)) {
            array_map(fn (\WC_Order_Item $item) => wc_delete_order_item_meta($item->get_id(), self::SENT), $order->get_items());
            $order->payment_complete();
        }
    }

    private static function firstItem(string $subscription): ?\WC_Order_Item
    {
        $order = preg_match('/^wc_(\d+)_(\d+)$/', $subscription, $ids) ? wc_get_order((int) $ids[1]) : null;
        return $order instanceof \WC_Order ? $order->get_items()[(int) $ids[2]] ?? null : null;
    }
}
