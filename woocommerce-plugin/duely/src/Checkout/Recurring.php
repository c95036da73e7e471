<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\Words;

/** The cart's subscriptions: the shop's prices and tax rates for this buyer, before any coupon. */
final class Recurring
{
    /** @return array<string, Schedule> */
    public static function schedules(): array
    {
        return array_map(self::schedule(...), Cart::groups());
    }

    public static function priced(\WC_Product $product, float $price): array
    {
        $isTaxed = $product->is_taxable() && !WC()->customer->is_vat_exempt();
        $isInclusive = wc_prices_include_tax();
        // A price that includes the shop's tax is another for a buyer who has another rate.
        $price = $isInclusive ? (float) wc_get_price_including_tax($product, ['price' => $price]) : $price;
        return [
            'unit_price' => Words::decimal($price),
            'tax_rate' => Tax::percent($isTaxed ? \WC_Tax::get_rates($product->get_tax_class(), WC()->customer) : []),
            'tax_inclusive' => $isInclusive,
        ];
    }

    private static function schedule(array $items): Schedule
    {
        $terms = Cart::terms(reset($items));
        return new Schedule(
            get_woocommerce_currency(),
            $terms->interval,
            $terms->trialDays,
            $terms->payments,
            array_map(self::line(...), $items),
            Shipping::line($items),
            SignupFee::of($items)?->line(),
        );
    }

    private static function line(array $item): array
    {
        $product = $item['data'];
        return array_filter([
            'name' => Words::line($product->get_name()),
            'product_id' => (string) $product->get_id(),
            'sku' => Words::line($product->get_sku()),
            'quantity' => $item['quantity'],
            'ships' => $product->needs_shipping(),
        ]) + self::priced($product, Cart::price($item));
    }
}
