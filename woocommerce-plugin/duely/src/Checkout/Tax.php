<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

/** The shop's taxes as Duely takes them: one percentage for each line. */
final class Tax
{
    /** Several rates, compound or not, as one. */
    public static function percent(array $rates): string
    {
        $percent = wc_tax_enabled() ? array_sum(\WC_Tax::calc_exclusive_tax(100, $rates)) : 0;
        return wc_format_decimal($percent, 4, true);
    }

    /**
     * Shipping can take its class from what is shipped, and then the standard class comes first.
     *
     * @param list<\WC_Product> $products
     */
    public static function shippingClass(array $products): ?string
    {
        $chosen = get_option('woocommerce_shipping_tax_class');
        if ($chosen !== 'inherit') {
            return (string) $chosen;
        }
        $taxed = array_filter($products, fn (\WC_Product $product) => $product->is_shipping_taxable());
        $classes = array_map(fn (\WC_Product $product) => $product->get_tax_class(), $taxed);
        return array_values(array_intersect(['', ...\WC_Tax::get_tax_class_slugs()], $classes))[0] ?? null;
    }
}
