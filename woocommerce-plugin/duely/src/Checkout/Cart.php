<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\{Api, Refused, Settings, Unavailable};
use Duely\WooCommerce\Products\Terms;

/** What a cart that renews costs today: nothing for a trial, and otherwise the first period with its fee. */
final class Cart
{
    /** Subscriptions sends payments for its own subscriptions through the cart. */
    private const NOT_NEW = ['subscription_renewal', 'subscription_initial_payment', 'subscription_switch'];

    /** @var \WeakMap<\WC_Product, float> the prices of the items that a trial has made free */
    private static \WeakMap $afterTrial;

    public static function register(): void
    {
        self::$afterTrial = new \WeakMap();
        add_action('woocommerce_before_calculate_totals', self::makeTrialsFree(...), 999);
        add_action('woocommerce_cart_calculate_fees', self::addSignupFees(...));
        add_action('woocommerce_check_cart_items', self::check(...));
        add_filter('woocommerce_cart_hash', self::hash(...));
        add_filter('woocommerce_checkout_registration_enabled', fn ($is) => $is || self::renews(), 999);
        add_filter('woocommerce_checkout_registration_required', fn ($is) => $is || self::renews(), 999);
    }

    public static function renews(): bool
    {
        return (bool) self::items();
    }

    public static function terms(array $item): ?Terms
    {
        return array_intersect_key($item, array_flip(self::NOT_NEW)) ? null : Terms::of($item['data']);
    }

    /** Of one unit, for each period that is paid. */
    public static function price(array $item): float
    {
        return self::$afterTrial[$item['data']] ?? (float) $item['data']->get_price();
    }

    /** @return array<string, array> the items that renew, by their keys */
    public static function items(): array
    {
        return did_action('wp_loaded') && WC()->cart ? array_filter(WC()->cart->get_cart(), self::terms(...)) : [];
    }

    /** @return array<string, array<string, array>> those items, by their schedule */
    public static function groups(): array
    {
        $groups = [];
        foreach (self::items() as $key => $item) {
            $groups[self::terms($item)->schedule()][$key] = $item;
        }
        return $groups;
    }

    private static function makeTrialsFree(): void
    {
        foreach (self::items() as $item) {
            if (self::terms($item)->trialDays) {
                self::$afterTrial[$item['data']] = (float) $item['data']->get_price() ?: self::price($item);
                // With its regular price left, the blocks would call the trial a sale.
                $item['data']->set_props(['price' => '0', 'regular_price' => '0', 'sale_price' => '']);
            }
        }
    }

    private static function addSignupFees(\WC_Cart $cart): void
    {
        foreach (self::groups() as $schedule => $items) {
            $fee = self::terms(reset($items))->trialDays ? null : SignupFee::of($items);
            if ($fee) {
                $cart->fees_api()->add_fee($fee->inCart($schedule));
            }
        }
    }

    /** Better to refuse now than to take money for a subscription that cannot start. An outage will pass. */
    private static function check(): void
    {
        try {
            if (self::renews() && !Settings::isComplete()) {
                throw new Refused(__('The shop is not set up for subscriptions yet', 'duely'));
            }
            array_map(fn (Schedule $schedule) => Quote::of($schedule, Api::quick()), Summary::schedulesToQuote());
        } catch (Refused $refusal) {
            /* translators: %s: the reason */
            $text = sprintf(__('The subscription in your cart cannot be bought: %s.', 'duely'), $refusal->getMessage());
            wc_add_notice(esc_html($text), 'error');
        } catch (Unavailable) {
            return;
        }
    }

    /** The checkout block keeps a draft order's lines while the hash stays. Terms can change with no effect on today's total. */
    private static function hash(string $hash): string
    {
        if (!$items = self::items()) {
            return $hash;
        }
        $terms = array_map(fn (array $item) => [self::terms($item), self::price($item)], $items);
        $customer = WC()->customer;
        $place = [$customer->get_taxable_address(), $customer->get_shipping_country(), $customer->get_shipping_postcode()];
        return md5($hash . wp_json_encode([$terms, $place, WC()->session->get('chosen_shipping_methods')]));
    }
}
