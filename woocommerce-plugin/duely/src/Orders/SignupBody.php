<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Account\Addresses;
use Duely\WooCommerce\{Api, Words};
use Duely\WooCommerce\Checkout\{Methods, Quote, Schedule};

/** One of an order's schedules, as `POST /v1/subscriptions` takes it. */
final class SignupBody
{
    /** It comes from the order, so a repeat after a lost answer starts nothing new. */
    public static function id(\WC_Order $order, Schedule $schedule): string
    {
        return "wc_{$order->get_id()}_" . array_key_first($schedule->lines);
    }

    public static function customer(\WC_Order $order): string
    {
        // Duely gives renewal orders to the account with this ID.
        return (string) ($order->get_customer_id() ?: "guest_{$order->get_id()}");
    }

    public static function of(\WC_Order $order, string $name, Schedule $schedule, Api $api): array
    {
        $method = Methods::of($order);
        $billing = Addresses::forDuely($order->get_address('billing'));
        $ships = array_filter(array_column($schedule->lines, 'ships'));
        $signup = $schedule->terms() + array_filter([
            'id' => self::id($order, $schedule),
            'customer' => array_filter([
                'id' => self::customer($order),
                'email' => $order->get_billing_email(),
                'name' => Words::line($order->get_formatted_billing_full_name()),
            ]),
            'start_at' => Signup::startsAt($order)->format(DATE_ATOM),
            'payment_method' => array_diff_key($method, ['payment_id' => true]),
            'billing_address' => $billing,
            'shipping_address' => $ships ? Addresses::forDuely($order->get_address('shipping')) : null,
        ]);
        if ($schedule->trialDays) {
            return $signup;
        }
        $checkout = (new Takings($order))->checkout($name, $schedule, $method['payment_id'] ?? null);
        return $method['gateway'] === 'manual' || isset($method['token'])
            ? $signup + ['checkout' => $checkout]
            : self::afterFreePeriod($signup, Quote::of($schedule, $api, Signup::startsAt($order)));
    }

    /** A coupon has paid for the first period and the fee. A hosted signup cannot begin as paid, so that period is its trial. */
    private static function afterFreePeriod(array $signup, Quote $quote): array
    {
        unset($signup['signup_fee']);
        if (!$quote->firstAt) {
            $nothing = array_map(fn () => ['total' => '0'], $signup['lines']);
            return ['payment_method' => ['gateway' => 'manual'], 'checkout' => ['lines' => $nothing]] + $signup;
        }
        return array_filter([
            'first_cycle' => 'charge',
            'trial_days' => (int) round((strtotime($quote->firstAt) - strtotime($signup['start_at'])) / DAY_IN_SECONDS),
            'max_cycles' => isset($signup['max_cycles']) ? $signup['max_cycles'] - 1 : null,
        ]) + $signup;
    }
}
