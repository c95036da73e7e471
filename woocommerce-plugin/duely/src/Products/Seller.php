<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Products;

use Duely\WooCommerce\Refused;

/** A product that renews is sold by Duely or by Subscriptions, never by both, and never as if it did not renew. */
final class Seller
{
    public static function register(): void
    {
        add_filter('woocommerce_is_subscription', fn ($is, $id, $product) => $is && !self::isOurs($product), 999, 3);
        add_filter('wcsatt_product_subscription_schemes', fn ($plans, $product) => self::isOurs($product) ? [] : $plans, 999, 2);
        add_filter('woocommerce_is_purchasable', fn ($is, $product) => $is && !self::obstacle($product), 999, 2);
        add_action('woocommerce_product_type_changed', Conversion::keepType(...), 10, 2);
    }

    /** Why it cannot be bought, for staff. */
    public static function obstacle(\WC_Product $product): ?string
    {
        try {
            Terms::parse(Terms::fields($product->get_id(), $product->get_parent_id()));
        } catch (Refused $refusal) {
            return $refusal->getMessage();
        }
        // WooCommerce takes a type that it does not know for a simple product.
        $isOrphan = !class_exists('WC_Subscriptions') && Conversion::isDue($product->get_parent_id() ?: $product->get_id());
        return $isOrphan && ($product->get_parent_id() || !self::isOurs($product))
            ? __('It belongs to WooCommerce Subscriptions, which is switched off', 'duely')
            : null;
    }

    private static function isOurs(mixed $product): bool
    {
        return Terms::of($product) && Conversion::typeOf($product->get_id()) !== 'variable-subscription';
    }
}
