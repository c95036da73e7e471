<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Products;

use Duely\WooCommerce\Refused;

/** Makes one of Subscriptions' products an ordinary one with Duely's terms. Its subscribers are not touched. */
final class Conversion
{
    private const TYPES = ['subscription' => 'simple', 'variable-subscription' => 'variable'];
    private const DAYS = ['day' => 1, 'week' => 7, 'month' => 30, 'year' => 365];

    public static function isDue(int $product): bool
    {
        return isset(self::TYPES[self::typeOf($product)]);
    }

    /** With Subscriptions off, any save would make its product a simple one, even a change of stock. */
    public static function keepType(\WC_Product $product, mixed $from): void
    {
        if (!class_exists('WC_Subscriptions') && isset(self::TYPES[$from])) {
            wp_set_object_terms($product->get_id(), $from, 'product_type');
        }
    }

    public static function typeOf(int $product): string
    {
        return (string) \WC_Product_Factory::get_product_type($product);
    }

    /**
     * @return list<string> what is not carried over as it was
     * @throws Refused before anything has changed
     */
    public static function convert(int $product): array
    {
        $type = self::TYPES[self::typeOf($product)];
        $variations = ['post_parent' => $product, 'post_type' => 'product_variation', 'post_status' => 'any', 'fields' => 'ids'];
        $sold = $type === 'simple' ? [$product] : get_children($variations);
        $fields = array_combine($sold, array_map(self::fields(...), $sold));
        array_map(Terms::parse(...), $fields);
        $losses = array_merge(...array_map(self::losses(...), [$product, ...$sold]));

        foreach ($fields as $id => $values) {
            array_walk($values, fn (string $value, string $name) => update_post_meta($id, $name, $value));
        }
        wp_set_object_terms($product, $type, 'product_type');
        array_map(wc_delete_product_transients(...), [$product, ...$sold]);
        \WC_Cache_Helper::invalidate_cache_group("product_$product");
        // The factory can still hold it as a simple product, and saving that would delete its variations.
        ($type === 'simple' ? new \WC_Product_Simple($product) : new \WC_Product_Variable($product))->save();
        return array_values(array_unique($losses));
    }

    private static function fields(int $id): array
    {
        $old = fn (string $name) => get_post_meta($id, "_subscription_$name", true);
        $billingDay = $old('payment_sync_date');
        if (is_array($billingDay) ? !empty($billingDay['day']) : $billingDay) {
            throw new Refused(__('Its renewals are synchronised to one day, which checkout cannot do with Duely', 'duely'));
        }
        $count = max(1, (int) $old('period_interval'));
        return [
            'duely_interval' => "$count " . ($old('period') ?: 'month') . ($count > 1 ? 's' : ''),
            'duely_trial_days' => (string) ((int) $old('trial_length') * (self::DAYS[$old('trial_period')] ?? 1) ?: ''),
            'duely_signup_fee' => (float) $old('sign_up_fee') ? wc_format_decimal($old('sign_up_fee')) : '',
            // Subscriptions counts its length in days, weeks, months or years.
            'duely_payments' => (string) (ceil((int) $old('length') / $count) ?: ''),
        ];
    }

    private static function losses(int $id): array
    {
        $old = fn (string $name) => get_post_meta($id, "_subscription_$name", true);
        return array_keys(array_filter([
            __('The trial now counts 30 days for a month and 365 for a year.', 'duely')
                => $old('trial_length') && in_array($old('trial_period'), ['month', 'year'], true),
            __('The signup fee is now billed when the trial ends.', 'duely') => $old('trial_length') && (float) $old('sign_up_fee'),
            __('Shipping is now billed with every renewal.', 'duely') => $old('one_time_shipping') === 'yes',
            __('A customer can now hold it more than once.', 'duely') => in_array($old('limit'), ['active', 'any'], true),
        ]));
    }
}
