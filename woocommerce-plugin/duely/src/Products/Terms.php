<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Products;

use Duely\WooCommerce\Refused;

/** How a product renews. Its price is the product's own. */
final class Terms
{
    public const FIELDS = ['duely_interval', 'duely_trial_days', 'duely_signup_fee', 'duely_payments'];
    /** The interval of a variation that is sold once, although its product renews. */
    public const ONCE = 'once';

    private const MOST = ['day' => 36500, 'week' => 5200, 'month' => 1200, 'year' => 100];

    /** `signupFee` is for each unit, with tax if the shop's prices are. No `payments` means no end. */
    private function __construct(
        public readonly string $interval,
        public readonly int $trialDays,
        public readonly float $signupFee,
        public readonly ?int $payments,
    ) {
    }

    /** Null for a product that does not renew, or that Duely cannot sell. */
    public static function of(mixed $product): ?self
    {
        return $product instanceof \WC_Product
            ? self::ifSound(self::fields($product->get_id(), $product->get_parent_id()))
            : null;
    }

    /** @return list<?self> those of each variation on sale, or else the product's own. It loads no variation, as lists show many. */
    public static function onSale(mixed $product): array
    {
        if (!$product instanceof \WC_Product_Variable) {
            return [self::of($product)];
        }
        $variations = array_map(intval(...), array_values($product->get_visible_children()));
        update_meta_cache('post', $variations);
        return array_map(fn (int $id) => self::ifSound(self::fields($id, $product->get_id())), $variations);
    }

    /** @return array<string, string> a variation's own fields, or else its product's */
    public static function fields(int $id, int $parent): array
    {
        // A variation of Subscriptions' has an interval of its own, which the product's must not replace.
        $inherits = $parent && !get_post_meta($id, 'duely_interval', true) && !Conversion::isDue($parent);
        return self::ownFields($inherits ? $parent : $id);
    }

    public static function ownFields(int $product): array
    {
        return array_combine(self::FIELDS, array_map(fn ($name) => (string) get_post_meta($product, $name, true), self::FIELDS));
    }

    /** @throws Refused naming the field that is wrong */
    public static function parse(array $fields): ?self
    {
        [$interval, $trial, $fee, $payments] = array_map(fn ($name) => trim($fields[$name] ?? ''), self::FIELDS);
        if ($interval === '' || $interval === self::ONCE) {
            return null;
        }
        if ($fee !== '' && !preg_match('/^\d{1,12}(\.\d+)?$/', $fee)) {
            throw new Refused(__('The signup fee must be an amount such as 5.00', 'duely'));
        }
        return new self(
            self::interval($interval),
            self::count($trial, 3650, __('The free trial must be a number of days up to 3650', 'duely')),
            (float) $fee,
            self::count($payments, 1000000, __('The number of payments must be a whole number', 'duely')) ?: null,
        );
    }

    /** Lines with the same schedule make one subscription. */
    public function schedule(): string
    {
        return "$this->interval/$this->trialDays/$this->payments";
    }

    private static function ifSound(array $fields): ?self
    {
        try {
            return self::parse($fields);
        } catch (Refused) {
            return null;
        }
    }

    private static function interval(string $text): string
    {
        preg_match('/^(\d{1,6})?\s*(day|week|month|year)s?$/', strtolower($text), $parts);
        [$count, $unit] = [($parts[1] ?? '') === '' ? 1 : (int) $parts[1], $parts[2] ?? ''];
        if ($count < 1 || $count > (self::MOST[$unit] ?? 0)) {
            throw new Refused(__('The interval must be a count of days, weeks, months or years, such as “1 month”', 'duely'));
        }
        return $count === 1 ? "1 $unit" : "$count {$unit}s";
    }

    private static function count(string $text, int $most, string $otherwise): int
    {
        return preg_match('/^\d{0,7}$/', $text) && (int) $text <= $most ? (int) $text : throw new Refused($otherwise);
    }
}
