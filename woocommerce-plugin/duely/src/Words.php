<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** Amounts, dates and statuses in plain text. */
final class Words
{
    public static function money(string|float $amount, string $currency = ''): string
    {
        return self::line(wp_strip_all_tags(wc_price((float) $amount, ['currency' => $currency])));
    }

    /** The day of one of Duely's times, which are in the subscription's own zone. */
    public static function date(string $time): string
    {
        $moment = new \DateTimeImmutable($time);
        return wp_date(wc_date_format(), $moment->getTimestamp(), $moment->getTimezone());
    }

    /** "every month", from an interval such as "1 month". */
    public static function every(string $interval): string
    {
        return match ($interval) {
            '1 day' => __('every day', 'duely'),
            '1 week' => __('every week', 'duely'),
            '1 month' => __('every month', 'duely'),
            '1 year' => __('every year', 'duely'),
            /* translators: %s: "3 months" */
            default => sprintf(__('every %s', 'duely'), self::span($interval)),
        };
    }

    public static function span(string $interval): string
    {
        [$count, $unit] = sscanf($interval, '%d %s');
        return sprintf(match (rtrim($unit, 's')) {
            'day' => _n('%d day', '%d days', $count, 'duely'),
            'week' => _n('%d week', '%d weeks', $count, 'duely'),
            'month' => _n('%d month', '%d months', $count, 'duely'),
            'year' => _n('%d year', '%d years', $count, 'duely'),
        }, $count);
    }

    public static function status(string $status): string
    {
        return match ($status) {
            'scheduled' => __('Not started', 'duely'),
            'trialing' => __('Free trial', 'duely'),
            'active' => __('Active', 'duely'),
            'past_due' => __('Payment overdue', 'duely'),
            'on_hold' => __('On hold', 'duely'),
            'paused' => __('Paused', 'duely'),
            'cancelled' => __('Cancelled', 'duely'),
            'expired' => __('Ended', 'duely'),
            default => $status,
        };
    }

    /** As Duely takes a text: one line of at most 255 characters. */
    public static function line(string $text): string
    {
        $decoded = html_entity_decode($text, ENT_QUOTES | ENT_HTML5);
        return trim(mb_substr((string) preg_replace('/[\p{Cc}\p{Zl}\p{Zp}]+/u', ' ', $decoded), 0, 255));
    }

    /** As Duely takes an amount. */
    public static function decimal(float $amount): string
    {
        return number_format($amount, wc_get_price_decimals(), '.', '');
    }
}
