<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

/** WooCommerce offers a refund only through a gateway with the order's payment method. Nobody can pay with this one. */
final class RefundGateway extends \WC_Payment_Gateway
{
    public function __construct(string $gateway)
    {
        $this->id = "duely_$gateway";
        $this->enabled = 'no';
        // With no method title, it stays off the list under Settings > Payments.
        $this->title = __('Duely', 'duely');
        $this->description = '';
        $this->supports = ['refunds'];
    }

    public function can_refund_order($order): bool
    {
        return $order && $order->get_meta(FixedTerms::SUBSCRIPTION) && $order->get_meta('_duely_cycle') !== '';
    }

    public function process_refund($order_id, $amount = null, $reason = ''): bool|\WP_Error
    {
        return $this->can_refund_order(wc_get_order($order_id)) ? Refund::send((int) $order_id, (float) $amount) : false;
    }
}
