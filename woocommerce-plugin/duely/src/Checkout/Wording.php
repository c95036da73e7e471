<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\Products\Terms;
use Duely\WooCommerce\Words;

/** The recurring terms in plain text, worded alike from the product page to the mail. */
final class Wording
{
    /** For one product, at the prices that the shop shows. */
    public static function offer(Terms $terms, float $price, float $fee): string
    {
        return implode(' ', array_filter([
            self::price($terms, $price),
            $fee ? self::fee(Words::money($fee), $terms->trialDays) : '',
            self::length($terms->payments),
        ]));
    }

    public static function price(Terms $terms, float $price): string
    {
        /* translators: 1: a price, 2: "every month" */
        $text = $terms->trialDays ? __('Then %1$s %2$s.', 'duely') : __('%1$s %2$s.', 'duely');
        $words = sprintf($text, Words::money($price), Words::every($terms->interval));
        return ltrim(self::trial($terms->trialDays) . " $words");
    }

    /** @return array{title: string, total: string, details: list<string>} for one subscription */
    public static function summary(Schedule $schedule, ?Quote $quote): array
    {
        $money = fn (string|float $amount) => Words::money($amount, $schedule->currency);
        $price = fn (array $line) => $money($line['unit_price']) . (
            (float) $line['tax_rate'] && !$line['tax_inclusive'] ? ' ' . __('plus tax', 'duely') : ''
        );
        $details = [];
        foreach ($schedule->lines as $line) {
            /* translators: 1: a quantity, 2: a product, 3: its price */
            $details[] = sprintf(__('%1$d × %2$s at %3$s.', 'duely'), $line['quantity'], $line['name'], $price($line));
        }
        if ($schedule->shipping) {
            /* translators: 1: a shipping method, 2: its price */
            $details[] = sprintf(__('%1$s at %2$s.', 'duely'), $schedule->shipping['name'], $price($schedule->shipping));
        }
        $differs = $quote?->firstTotal !== $quote?->laterTotal;
        $firstTotal = $differs ? $money($quote->firstTotal) : null;
        return [
            /* translators: %s: "every month" */
            'title' => sprintf(__('Subscription, billed %s', 'duely'), Words::every($schedule->interval)),
            'total' => $quote?->laterTotal === null ? '' : $money($quote->laterTotal),
            'details' => array_values(array_filter([
                ...$details,
                self::trial($schedule->trialDays),
                $schedule->signupFee ? self::fee($price($schedule->signupFee), $schedule->trialDays) : '',
                self::firstRenewal($schedule, $quote?->firstAt, $firstTotal),
                self::length($schedule->payments),
            ])),
        ];
    }

    /** Without a date from Duely, it says how long that is from now. */
    public static function firstRenewal(Terms|Schedule $terms, ?string $at, ?string $total = null): string
    {
        $trialDays = $terms->trialDays;
        $date = $at ? Words::date($at) : null;
        return match (true) {
            /* translators: 1: a date, 2: an amount */
            $trialDays && $total => sprintf(__('First payment: %2$s on %1$s.', 'duely'), $date, $total),
            /* translators: %s: a date */
            $trialDays && $date => sprintf(__('First payment: %s.', 'duely'), $date),
            $trialDays > 0 => __('First payment: when the trial ends.', 'duely'),
            $terms->payments === 1 => '',
            /* translators: %s: a date */
            $date !== null => sprintf(__('First renewal: %s.', 'duely'), $date),
            /* translators: %s: "1 month" */
            default => sprintf(__('First renewal: %s after your first payment.', 'duely'), Words::span($terms->interval)),
        };
    }

    private static function trial(int $days): string
    {
        /* translators: %d: the length of a free trial */
        return $days ? sprintf(_n('Free for %d day.', 'Free for %d days.', $days, 'duely'), $days) : '';
    }

    private static function fee(string $price, int $trialDays): string
    {
        return sprintf(
            /* translators: %s: a price */
            $trialDays ? __('A signup fee of %s is billed with the first payment, after the trial.', 'duely')
                /* translators: %s: a price */
                : __('A signup fee of %s is paid once, at checkout.', 'duely'),
            $price,
        );
    }

    private static function length(?int $payments): string
    {
        return $payments
            /* translators: %d: a number of payments */
            ? sprintf(_n('Ends after %d payment.', 'Ends after %d payments.', $payments, 'duely'), $payments)
            : __('Renews until you cancel.', 'duely');
    }
}
