<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\{Api, Jobs, Mutex, Refused, Unavailable, Words};
use Duely\WooCommerce\Checkout\Schedule;

/** No gateway tells Duely when checkout's transfer, cheque or cash is given back, so the shop does. It moves no money. */
final class OutsideRefunds
{
    private const JOB = 'duely_book_refunds';

    public static function register(): void
    {
        add_action('woocommerce_order_refunded', fn ($id) => self::bookLater(wc_get_order($id)));
        add_action(self::JOB, self::bookInJob(...), 10, 2);
    }

    public static function bookLater(\WC_Order $order): void
    {
        if (FixedTerms::started($order) && $order->get_refunds()) {
            Jobs::queue(self::JOB, $order->get_id());
        }
    }

    private static function bookInJob(int $id, int $try): void
    {
        try {
            Mutex::onOrder($id, 5, self::bookAll(...));
        } catch (Unavailable) {
            Jobs::retry(self::JOB, $id, $try);
        }
    }

    private static function bookAll(\WC_Order $order): void
    {
        foreach (FixedTerms::schedules($order) as $name => $schedule) {
            try {
                self::book($order, $name, $schedule);
            } catch (Refused $refusal) {
                /* translators: %s: the reason */
                $order->add_order_note(esc_html(sprintf(__('Duely has not booked the refund: %s', 'duely'), $refusal->getMessage())));
            }
        }
    }

    /** It books what the books still lack, so neither a repeat nor a refund that staff have recorded there counts twice. */
    private static function book(\WC_Order $order, string $name, Schedule $schedule): void
    {
        $id = $order->get_items()[array_key_first($schedule->lines)]->get_meta(FixedTerms::SUBSCRIPTION);
        // A trial's first cycle is not checkout's.
        $cycle = $id && !$schedule->trialDays ? Api::patient()->get("/subscriptions/$id/cycles?limit=1")['data'][0] ?? null : null;
        if (!$cycle || $cycle['attempts']) {
            return;
        }
        $booked = Words::decimal(array_sum(array_column($cycle['refunds'], 'amount')));
        $share = Words::decimal(min((float) $cycle['total'], self::share($order, $name, $schedule, (float) $cycle['total'])));
        if ((float) $share > (float) $booked) {
            $refund = ['cycle' => 1, 'amount' => Words::decimal($share - $booked), 'outside' => true];
            Api::patient()->command($id, 'refund', $refund, "checkout-refund/$booked/$share");
        }
    }

    /** Where the order also paid for other things, only the refunded lines say what a partial refund was for. */
    private static function share(\WC_Order $order, string $name, Schedule $schedule, float $part): float
    {
        if ($part === (float) $order->get_total() || (float) $order->get_remaining_refund_amount() <= 0) {
            return (float) $order->get_total_refunded();
        }
        $own = $schedule->lines + FixedTerms::fees($order, $name);
        $share = 0;
        foreach ($order->get_refunds() as $refund) {
            foreach ($refund->get_items(['line_item', 'fee']) as $item) {
                $isOwn = isset($own[$item->get_meta('_refunded_item_id')]);
                $share -= $isOwn ? (float) $item->get_total() + (float) $item->get_total_tax() : 0;
            }
        }
        return $share;
    }
}
