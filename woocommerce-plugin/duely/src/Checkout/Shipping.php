<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\Words;

/** A renewal ships by itself, so the shop is asked what its items alone would cost, with no coupon. */
final class Shipping
{
    public const PICKUPS = ['local_pickup', 'pickup_location'];

    /** Marks such a package, and holds its subtotal as free shipping counts it. */
    private const RENEWAL = 'duely_renewal_subtotal';

    public static function register(): void
    {
        add_filter('woocommerce_shipping_free_shipping_is_available', self::isFree(...), 20, 3);
        add_filter('woocommerce_package_rates', self::waiveForTrials(...), 999, 2);
    }

    /** By the method that the buyer chose or, if that is not offered for these items, by the cheapest delivery. */
    public static function line(array $items): ?array
    {
        $items = array_filter($items, fn (array $item) => $item['data']->needs_shipping());
        if (!$items || !WC()->cart->needs_shipping()) {
            return null;
        }
        $key = 'duely_' . md5(Cart::terms(reset($items))->schedule());
        $rates = WC()->shipping()->calculate_shipping_for_package(self::package($items), $key)['rates'] ?? [];
        $chosen = array_intersect_key($rates, array_flip(array_filter(WC()->session->get('chosen_shipping_methods') ?? [])));
        $deliveries = array_filter($rates, fn ($rate) => !in_array($rate->get_method_id(), self::PICKUPS, true));
        usort($deliveries, fn ($one, $other) => $one->get_cost() <=> $other->get_cost());
        $rate = reset($chosen) ?: reset($deliveries);
        return $rate ? self::priced($rate, array_column($items, 'data')) : null;
    }

    private static function package(array $items): array
    {
        $shown = WC()->cart->display_prices_including_tax() ? wc_get_price_including_tax(...) : wc_get_price_excluding_tax(...);
        $subtotal = 0;
        foreach ($items as $key => $item) {
            $whole = ['price' => Cart::price($item), 'qty' => $item['quantity']];
            $items[$key]['line_total'] = $items[$key]['line_subtotal'] = wc_get_price_excluding_tax($item['data'], $whole);
            $subtotal += $shown($item['data'], $whole);
        }
        return [
            self::RENEWAL => round($subtotal, wc_get_price_decimals()),
            'contents' => $items,
            'contents_cost' => array_sum(array_column($items, 'line_total')),
            'cart_subtotal' => $subtotal,
            'applied_coupons' => [],
        ] + (current(WC()->cart->get_shipping_packages()) ?: []);
    }

    private static function priced(\WC_Shipping_Rate $rate, array $products): array
    {
        $class = Tax::shippingClass($products);
        $isTaxed = $class !== null && $rate->get_tax_status() === 'taxable' && !WC()->customer->is_vat_exempt();
        $percent = Tax::percent($isTaxed ? \WC_Tax::get_shipping_tax_rates($class, WC()->customer) : []);
        $isInclusive = wc_prices_include_tax();
        return [
            'name' => Words::line($rate->get_label()) ?: __('Shipping', 'duely'),
            'product_id' => $rate->get_method_id() . ($rate->get_instance_id() ? ":{$rate->get_instance_id()}" : ''),
            'unit_price' => Words::decimal((float) $rate->get_cost() * ($isInclusive ? 1 + (float) $percent / 100 : 1)),
            'tax_rate' => $percent,
            'tax_inclusive' => $isInclusive,
        ];
    }

    /** WooCommerce looks at the whole cart and its coupons, whatever the package holds. */
    private static function isFree(mixed $is, array $package, \WC_Shipping_Free_Shipping $method): bool
    {
        return (bool) match (isset($package[self::RENEWAL]) ? $method->requires : '') {
            'min_amount', 'either' => $package[self::RENEWAL] >= (float) $method->min_amount,
            'coupon', 'both' => false,
            default => $is,
        };
    }

    private static function waiveForTrials(array $rates, array $package): array
    {
        $paidFor = array_filter($package['contents'], fn (array $item) => !Cart::terms($item)?->trialDays);
        if ($package['contents'] && !$paidFor && !isset($package[self::RENEWAL])) {
            foreach ($rates as $rate) {
                $rate->set_cost('0');
                $rate->set_taxes([]);
            }
        }
        return $rates;
    }
}
