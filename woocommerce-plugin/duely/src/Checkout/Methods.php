<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\Orders\FixedTerms;
use Duely\WooCommerce\Refused;

/** Only a payment method that Duely can renew with is offered for a subscription, and it is always saved. */
final class Methods
{
    private const MANUAL = ['bacs' => 'transfer', 'cheque' => 'cheque', 'cod' => 'cash_on_delivery'];

    public static function register(): void
    {
        add_filter('woocommerce_payment_gateways', fn (array $gateways) => [...$gateways, HostedGateway::class]);
        add_action('woocommerce_blocks_payment_method_type_registration', fn ($blocks) => $blocks->register(new HostedBlock()));
        add_filter('woocommerce_available_payment_gateways', self::offer(...), 999);

        // With nothing due, WooCommerce would ask for no method at all.
        add_filter('woocommerce_cart_needs_payment', fn ($needs) => $needs || Cart::renews(), 999);
        add_filter('woocommerce_order_needs_payment', self::needsMethod(...), 20, 3);

        add_action('woocommerce_checkout_order_processed', fn ($id) => self::tickSaveBox(wc_get_order($id)));
        add_action('woocommerce_before_pay_action', self::tickSaveBox(...));
        add_action('woocommerce_rest_checkout_process_payment_with_context', self::tickSaveBoxInBlock(...), 1);
    }

    /**
     * Each function gets the paid order, and gives the signup's `payment_method` with the `payment_id` among its fields.
     *
     * @return array<string, callable(\WC_Order): array> by the ID of the shop's gateway
     */
    public static function readers(): array
    {
        $manual = array_map(fn (string $by) => fn () => ['gateway' => 'manual', 'by' => $by], self::MANUAL);
        return apply_filters('duely_payment_methods', $manual + ['stripe' => Stripe::method(...)]);
    }

    /** @throws Refused if checkout has left nothing to renew with */
    public static function of(\WC_Order $order): array
    {
        if ($order->get_payment_method() === HostedGateway::ID) {
            return ['gateway' => $order->get_meta(HostedGateway::META)];
        }
        $read = self::readers()[$order->get_payment_method()] ?? null;
        $method = $read ? array_filter($read($order)) : [];
        if (($method['gateway'] ?? '') !== 'manual' && empty($method['token'])) {
            /* translators: %s: a payment method */
            $text = __('The payment by “%s” saved nothing that Duely can renew with', 'duely');
            throw new Refused(sprintf($text, $order->get_payment_method_title() ?: $order->get_payment_method()));
        }
        return $method;
    }

    /** Whether what is being paid for on this page starts a subscription. */
    public static function isSubscribing(): bool
    {
        $order = self::orderBeingPaid();
        return $order ? (bool) FixedTerms::schedules($order) : Cart::renews() && !(did_action('wp') && is_account_page());
    }

    private static function orderBeingPaid(): ?\WC_Order
    {
        $asked = $GLOBALS['wp']->query_vars ?? [];
        preg_match('~^/wc/store(?:/v1)?/checkout/(\d+)~', $asked['rest_route'] ?? '', $route);
        $id = absint($asked['order-pay'] ?? $route[1] ?? 0);
        return $id ? (wc_get_order($id) ?: null) : null;
    }

    /** A gateway's own plugin cannot be relied on to save a method without a payment. Duely's page can. */
    private static function offer(array $gateways): array
    {
        if (!self::isSubscribing()) {
            return array_diff_key($gateways, [HostedGateway::ID => true]);
        }
        $isFree = (float) (self::orderBeingPaid() ?? WC()->cart)->get_total('edit') <= 0;
        return array_intersect_key($gateways, $isFree ? self::MANUAL + [HostedGateway::ID => true] : self::readers());
    }

    private static function needsMethod(mixed $needs, \WC_Order $order, array $unpaid): bool
    {
        return $needs || ($order->has_status([...$unpaid, 'checkout-draft']) && FixedTerms::schedules($order));
    }

    /** WooCommerce's own "Save to account", which gateways that keep tokens read. */
    private static function saveBox(\WC_Order $order, string $gateway): array
    {
        return FixedTerms::schedules($order) ? ["wc-$gateway-new-payment-method" => 'true'] : [];
    }

    private static function tickSaveBox(\WC_Order $order): void
    {
        $_POST = self::saveBox($order, wc_clean(wp_unslash($_POST['payment_method'] ?? ''))) + $_POST;
    }

    private static function tickSaveBoxInBlock(object $context): void
    {
        $context->set_payment_data(self::saveBox($context->order, $context->payment_method) + $context->payment_data);
    }
}
