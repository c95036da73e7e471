<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\{Api, Mutex, Refused, Unavailable, Words};

/** "Refund via Duely" on a renewal's order. It moves the money once, however often it is pressed. */
final class Refund
{
    /** How many of the order's refunds Duely has answered for certain. */
    private const ANSWERED = '_duely_refunds_answered';
    /** On a refund that Duely has written to the shop. */
    private const FROM_DUELY = '_duely_refund';
    private const WAIT_SECONDS = 5;

    public static function register(): void
    {
        add_filter('woocommerce_payment_gateways', fn (array $gateways) => [
            ...$gateways,
            ...array_map(fn (string $name) => new RefundGateway($name), array_keys(Api::GATEWAYS)),
        ]);
    }

    public static function send(int $id, float $amount): bool|\WP_Error
    {
        try {
            return Mutex::holding("refund/$id", 0, fn () => self::ask(wc_get_order($id), Words::decimal($amount)));
        } catch (Refused $refusal) {
            /* translators: %s: the reason */
            $text = sprintf(__('Nothing was refunded: %s.', 'duely'), rtrim($refusal->getMessage(), '.'));
        } catch (Unavailable $failure) {
            /* translators: %s: the reason */
            $text = __('It is not known whether the refund was made (%s). Reload the order. If the refund is not there, ask for the same amount again: it goes back only once.', 'duely');
            $text = sprintf($text, $failure->getMessage());
        }
        return new \WP_Error('duely_refund', $text);
    }

    private static function ask(\WC_Order $order, string $amount): bool
    {
        $cycle = ['cycle' => (int) $order->get_meta('_duely_cycle'), 'change' => (int) $order->get_meta('_duely_change')];
        $subscription = $order->get_meta(FixedTerms::SUBSCRIPTION);
        try {
            $answer = Api::patient()->command($subscription, 'refund', $cycle + ['amount' => $amount], self::key($order));
        } catch (Refused $refusal) {
            if ($refusal->reason === 'key_reused') {
                throw new Refused(__('An earlier refund for another amount got no answer. Ask for that one again first', 'duely'));
            }
            self::countAnswer($order);
            throw $refusal;
        }
        $hasFailed = self::hasFailed($answer, $cycle, $amount);
        self::countAnswer($order);
        if ($hasFailed) {
            throw new Refused(__('The gateway refused it', 'duely'));
        }
        /* translators: %s: an amount */
        $order->add_order_note(sprintf(__('Duely is refunding %s.', 'duely'), Words::money($amount, $order->get_currency())), 0, true);
        return true;
    }

    /** It stays the same after a lost answer, until the repeat is answered or Duely has written that refund to the order. */
    private static function key(\WC_Order $order): string
    {
        $written = array_filter($order->get_refunds(), fn (\WC_Order_Refund $refund) => $refund->get_meta(self::FROM_DUELY));
        $latest = max([0, ...array_map(fn (\WC_Order_Refund $refund) => $refund->get_id(), $written)]);
        return sprintf('shop-refund/%d/%d/%d', $order->get_id(), $order->get_meta(self::ANSWERED) ?: 0, $latest);
    }

    private static function countAnswer(\WC_Order $order): void
    {
        $order->update_meta_data(self::ANSWERED, (int) $order->get_meta(self::ANSWERED) + 1);
        $order->save_meta_data();
    }

    /** Most gateways answer within a moment. Duely raises an alert for a refund that fails later. */
    private static function hasFailed(array $subscription, array $cycle, string $amount): bool
    {
        for ($deadline = time() + self::WAIT_SECONDS; ; usleep(300_000)) {
            $isIt = fn (array $each) => [$each['number'], $each['change']] === array_values($cycle);
            $refunds = current(array_filter([...$subscription['cycles'], ...$subscription['changes']], $isIt))['refunds'] ?? [];
            $alike = array_filter($refunds, fn (array $refund) => (float) $refund['amount'] === (float) $amount);
            $status = end($alike)['status'] ?? null;
            if ($status !== 'pending' || time() >= $deadline) {
                return $status === 'failed';
            }
            $subscription = Api::patient()->subscription($subscription['id']);
        }
    }
}
