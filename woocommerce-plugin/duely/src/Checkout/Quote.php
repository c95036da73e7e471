<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\{Api, Failure};
use Duely\WooCommerce\Products\Terms;

/** What Duely would bill for a schedule after checkout, and when. All are null for a single payment at checkout. */
final class Quote
{
    private const KEEP_SECONDS = 600;

    /** After a trial, the first total holds the signup fee and the later one does not. */
    public function __construct(
        public readonly ?string $firstAt,
        public readonly ?string $firstTotal,
        public readonly ?string $laterTotal,
    ) {
    }

    /** @throws Failure */
    public static function of(Schedule $schedule, Api $api, ?\DateTimeInterface $start = null): self
    {
        $signup = $schedule->terms() + array_filter([
            'id' => 'quote',
            'customer' => ['id' => 'quote', 'email' => 'quote@example.com'],
            'payment_method' => ['gateway' => 'manual'],
            'start_at' => $start?->format(DATE_ATOM),
        ]);
        $kept = 'duely_quote_' . md5(wp_json_encode([$signup, wp_date('Y-m-d')]));
        if (!$cycles = get_transient($kept)) {
            $cycles = $api->post('/preview?cycles=2', $signup);
            set_transient($kept, $cycles, self::KEEP_SECONDS);
        }
        $coming = array_slice($cycles, $schedule->trialDays ? 0 : 1);
        return new self($coming[0]['due_at'] ?? null, $coming[0]['total'] ?? null, $cycles[1]['total'] ?? null);
    }

    /** Null while Duely cannot say. */
    public static function ifKnown(Schedule $schedule, ?\DateTimeInterface $start = null): ?self
    {
        try {
            return self::of($schedule, Api::quick(), $start);
        } catch (Failure) {
            return null;
        }
    }

    /** The date does not depend on the price, so all products with one schedule share an answer. */
    public static function firstRenewal(Terms $terms): ?string
    {
        $lines = [['name' => 'Any', 'unit_price' => '100']];
        $schedule = new Schedule(get_woocommerce_currency(), $terms->interval, $terms->trialDays, $terms->payments, $lines);
        return self::of($schedule, Api::quick())->firstAt;
    }
}
