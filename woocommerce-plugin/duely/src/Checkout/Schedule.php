<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

/**
 * The lines of a cart or an order that renew together, and so make one subscription.
 * Lines, shipping and the fee are in the shape that Duely's API takes.
 */
final class Schedule
{
    /** @param array<int|string, array> $lines by the key of the cart's item, or the ID of the order's */
    public function __construct(
        public readonly string $currency,
        public readonly string $interval,
        public readonly int $trialDays,
        public readonly ?int $payments,
        public readonly array $lines,
        public readonly ?array $shipping = null,
        public readonly ?array $signupFee = null,
    ) {
    }

    /** Its part of a signup. */
    public function terms(): array
    {
        return array_filter([
            'currency' => $this->currency,
            'interval' => $this->interval,
            'timezone' => self::timezone(),
            'trial_days' => $this->trialDays,
            'max_cycles' => $this->payments,
            'lines' => array_values($this->lines),
            'shipping' => $this->shipping,
            'signup_fee' => $this->signupFee,
            // Without a trial, checkout takes the first payment, and "charge" would take it again.
            'first_cycle' => $this->trialDays ? 'charge' : 'paid',
        ]);
    }

    /** WordPress also allows a bare offset. Such a zone's name has the opposite sign. */
    private static function timezone(): string
    {
        $hours = (int) get_option('gmt_offset');
        return get_option('timezone_string') ?: ($hours ? sprintf('Etc/GMT%+d', -$hours) : 'UTC');
    }
}
