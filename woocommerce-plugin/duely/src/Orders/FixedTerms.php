<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Checkout\{Cart, Recurring, Schedule, SignupFee};
use Duely\WooCommerce\Products\Terms;
use Duely\WooCommerce\Words;

/**
 * Checkout writes the terms that the buyer saw onto each order line. Only those start a subscription,
 * so neither an old order, a renewal's order nor a later edit of the product can.
 */
final class FixedTerms
{
    public const SUBSCRIPTION = '_duely_subscription';

    private const FEE_OF = '_duely_signup_fee';
    private const TERMS = '_duely_terms';

    public static function register(): void
    {
        add_action('woocommerce_checkout_create_order_line_item', self::fix(...), 999, 3);
        add_action('woocommerce_checkout_create_order_fee_item', self::markFee(...), 10, 2);
        add_filter('woocommerce_hidden_order_itemmeta', fn (array $hidden) => [...$hidden, self::SUBSCRIPTION, self::FEE_OF]);
    }

    /** @return array<string, Schedule> as staff have left them: a line that is removed or refunded does not renew */
    public static function schedules(\WC_Order $order): array
    {
        $lines = $shared = [];
        foreach ($order->get_items() as $id => $item) {
            $terms = $item->get_meta(self::TERMS);
            $quantity = $terms ? $item->get_quantity() + self::refundedBeforeStart($order, $item) : 0;
            if ($quantity > 0) {
                $shared[$terms['schedule']] = $terms['shared'];
                $lines[$terms['schedule']][$id] = ['quantity' => $quantity] + $terms['line'];
            }
        }
        $schedules = [];
        foreach ($shared as $key => $fields) {
            $schedules[$key] = new Schedule(...['lines' => $lines[$key]] + $fields);
        }
        return $schedules;
    }

    /** @return array<int, \WC_Order_Item_Fee> the signup fees of one schedule */
    public static function fees(\WC_Order $order, string $schedule): array
    {
        return array_filter($order->get_fees(), fn ($fee) => $fee->get_meta(self::FEE_OF) === $schedule);
    }

    /** @return list<string> the IDs of the subscriptions that the order has started */
    public static function started(\WC_Order $order): array
    {
        $ids = array_map(fn (\WC_Order_Item $item) => $item->get_meta(self::SUBSCRIPTION), $order->get_items());
        return array_values(array_unique(array_filter($ids)));
    }

    /** @return array<string, Schedule> */
    public static function unstarted(\WC_Order $order): array
    {
        return array_filter(self::schedules($order), fn (Schedule $schedule) => !array_filter(
            array_intersect_key($order->get_items(), $schedule->lines),
            fn (\WC_Order_Item $item) => $item->get_meta(self::SUBSCRIPTION),
        ));
    }

    /** @return list<int> the lines that were bought without checkout, before this plugin, or before their product renewed */
    public static function lacking(\WC_Order $order): array
    {
        $isNewSale = !$order->get_meta('_duely_order') && $order->get_created_via() !== 'subscription'
            && !(function_exists('wcs_order_contains_subscription') && wcs_order_contains_subscription($order, 'any'));
        return array_keys(array_filter(
            $isNewSale ? $order->get_items() : [],
            fn ($item) => !$item->get_meta(self::TERMS) && !$item->get_meta(self::SUBSCRIPTION)
                && Terms::of($item->get_product()),
        ));
    }

    private static function refundedBeforeStart(\WC_Order $order, \WC_Order_Item $item): int
    {
        $isUnstarted = $order->get_id() && !$item->get_meta(self::SUBSCRIPTION);
        return $isUnstarted ? (int) $order->get_qty_refunded_for_item($item->get_id()) : 0;
    }

    private static function fix(\WC_Order_Item_Product $item, string $key, array $inCart): void
    {
        $name = Cart::terms($inCart)?->schedule();
        if (!$schedule = $name ? Recurring::schedules()[$name] ?? null : null) {
            return;
        }
        $item->update_meta_data(self::TERMS, [
            'schedule' => $name,
            'line' => $schedule->lines[$key] + array_filter(['options' => self::options($item)]),
            'shared' => array_diff_key(get_object_vars($schedule), ['lines' => true]),
        ]);
    }

    /** What the buyer chose: a variation's attributes, and what other plugins have noted on the line. */
    private static function options(\WC_Order_Item_Product $item): array
    {
        $options = [];
        foreach ($item->get_meta_data() as $meta) {
            if (!str_starts_with($meta->key, '_') && is_scalar($meta->value)) {
                $term = taxonomy_exists($meta->key) ? get_term_by('slug', $meta->value, $meta->key) : null;
                $label = Words::line(wc_attribute_label($meta->key, $item->get_product()));
                $options[$label] = Words::line($term ? $term->name : (string) $meta->value);
            }
        }
        unset($options[''], $options[__('Backordered', 'woocommerce')]);
        return array_slice(array_diff($options, ['']), 0, 50, true);
    }

    private static function markFee(\WC_Order_Item_Fee $item, int|string $id): void
    {
        if (str_starts_with((string) $id, SignupFee::ID)) {
            $item->update_meta_data(self::FEE_OF, substr($id, strlen(SignupFee::ID)));
        }
    }
}
