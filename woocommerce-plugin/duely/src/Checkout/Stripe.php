<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\Orders\FixedTerms;
use Duely\WooCommerce\Products\Terms;

/** Cards through the WooCommerce Stripe Gateway. */
final class Stripe
{
    /** Its card form can also take methods that cannot be charged again. Older versions note no type. */
    private const RAILS = ['' => 'card', 'card' => 'card', 'link' => 'wallet'];

    public static function register(): void
    {
        add_filter('wc_stripe_generate_create_intent_request', self::keepForRenewals(...), 20, 2);
        add_filter('wc_stripe_force_save_payment_method', fn ($force) => $force || Methods::isSubscribing());
        add_filter('wc_stripe_display_save_payment_method_checkbox', fn ($show) => $show && !Methods::isSubscribing());

        // A wallet's own sheet shows no recurring terms.
        add_filter('wc_stripe_show_payment_request_on_cart', fn ($show) => $show && !Cart::renews());
        add_filter('wc_stripe_show_payment_request_on_checkout', fn ($show) => $show && !Methods::isSubscribing());
        add_filter(
            'wc_stripe_hide_payment_request_on_product_page',
            fn ($hide) => $hide || array_filter(Terms::onSale(wc_get_product())),
        );
    }

    public static function method(\WC_Order $order): array
    {
        $rail = self::RAILS[$order->get_meta('_stripe_upe_payment_type')] ?? null;
        return $rail && $order->get_meta('_stripe_customer_id') ? [
            'gateway' => 'stripe',
            'rail' => $rail,
            'customer' => $order->get_meta('_stripe_customer_id'),
            'token' => $order->get_meta('_stripe_source_id'),
            'mandate' => $order->get_meta('_stripe_mandate_id'),
            'payment_id' => $order->get_meta('_stripe_intent_id'),
        ] : [];
    }

    /** The plugin passes over "Save to account" where its saved cards are switched off. */
    private static function keepForRenewals(array $request, mixed $order): array
    {
        $renews = $order instanceof \WC_Order && FixedTerms::schedules($order);
        return $renews ? ['setup_future_usage' => 'off_session'] + $request : $request;
    }
}
