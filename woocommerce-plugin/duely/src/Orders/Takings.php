<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Checkout\Schedule;
use Duely\WooCommerce\Words;

/**
 * What checkout really took for each of an order's subscriptions. The order's total is shared among its charges,
 * which gives each its own amount unless store credit or rounding has come off the order as a whole.
 */
final class Takings
{
    /** @var array<string, int> by charge, in minor units and with tax */
    private array $totals;
    private array $taxes;

    public function __construct(private readonly \WC_Order $order)
    {
        $charges = $this->charges();
        $this->totals = Shares::of(self::minor($order->get_total()), array_map(fn (array $each) => $each[0], $charges));
        $this->taxes = Shares::of(self::minor($order->get_total_tax()), array_map(fn (array $each) => $each[1], $charges));
    }

    /** The signup's `checkout`. */
    public function checkout(string $name, Schedule $schedule, ?string $payment): array
    {
        $ids = array_keys($schedule->lines);
        return array_filter([
            'order_number' => Words::line((string) $this->order->get_order_number()),
            'payment_id' => $payment,
            'payment_total' => $payment ? Words::decimal((float) $this->order->get_total()) : null,
            'lines' => array_map(fn (int $id) => $this->taken('item', [$id]), $ids),
            'shipping' => $schedule->shipping ? $this->taken('shipping', $ids) : null,
            'signup_fee' => $schedule->signupFee ? $this->taken('item', array_keys(FixedTerms::fees($this->order, $name))) : null,
        ]);
    }

    /** Each one's total and tax. Shipping is split evenly among the lines that it ships. */
    private function charges(): array
    {
        $charges = [];
        foreach ($this->order->get_items(['line_item', 'fee']) as $id => $item) {
            $tax = (float) $item->get_total_tax();
            $charges["item/$id"] = [max(0, self::minor((float) $item->get_total() + $tax)), max(0, self::minor($tax))];
        }
        $tax = (float) $this->order->get_shipping_tax();
        $shipping = [self::minor((float) $this->order->get_shipping_total() + $tax), self::minor($tax)];
        $shipped = $this->shipped() ?: ['other'];
        foreach ($shipped as $id) {
            $charges["shipping/$id"] = array_map(fn (int $amount) => $amount / count($shipped), $shipping);
        }
        return $charges;
    }

    /** A trial's shipping is not paid at checkout. */
    private function shipped(): array
    {
        $ships = array_map(fn ($item) => ($item->get_product() ?: null)?->needs_shipping(), $this->order->get_items());
        foreach (FixedTerms::schedules($this->order) as $schedule) {
            $ships = array_map(fn (array $line) => !$schedule->trialDays && isset($line['ships']), $schedule->lines) + $ships;
        }
        return array_keys(array_filter($ships));
    }

    private function taken(string $kind, array $ids): array
    {
        $sum = fn (array $amounts) => array_sum(array_map(fn (int $id) => $amounts["$kind/$id"] ?? 0, $ids));
        $total = $sum($this->totals);
        $tax = max(0, min($sum($this->taxes), $total - 1));
        return array_map(fn (int $minor) => Words::decimal($minor / 10 ** wc_get_price_decimals()), compact('total', 'tax'));
    }

    private static function minor(string|float $amount): int
    {
        return (int) round((float) $amount * 10 ** wc_get_price_decimals());
    }
}
