<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Migration;

use Duely\WooCommerce\{Api, Failure, Settings};

/** Which of WooCommerce Subscriptions' subscriptions Duely has taken over. */
final class Takeover
{
    private const META = '_duely_took_over';
    /** Duely writes it with its own lock, and then cancels each unpaid order whose period it bills. */
    private const SETTLED = '_duely_manual_renewal';

    /** @var array<int, ?string> what Duely has said during this request */
    private static array $answers = [];

    /** Its ID in Duely, or null if it is not known to have been taken over. */
    public static function of(mixed $old): ?string
    {
        try {
            return $old instanceof \WC_Subscription ? self::findOut($old) : null;
        } catch (Failure) {
            return null;
        }
    }

    /**
     * Duely 0.1.0 put a subscription on hold and left no mark, so Duely is asked about those.
     *
     * @throws Failure if that stays open
     */
    public static function findOut(\WC_Subscription $old): ?string
    {
        // One that Duely has locked, and that has lost its mark since, was handed back.
        $isSettled = self::recorded($old) || $old->meta_exists(self::SETTLED);
        if ($isSettled || !$old->has_status('on-hold') || !Settings::isComplete()) {
            return self::recorded($old);
        }
        if (!array_key_exists($old->get_id(), self::$answers)) {
            $theirs = Api::quick()->subscription("wc_{$old->get_id()}");
            self::$answers[$old->get_id()] = $theirs && !$theirs['dormant'] && !$theirs['ended_at'] ? $theirs['id'] : null;
        }
        return self::$answers[$old->get_id()];
    }

    public static function recorded(\WC_Subscription $old): ?string
    {
        return $old->get_meta(self::META) ?: null;
    }

    /** Whether Duely may be collecting the same period as this order of Subscriptions'. */
    public static function barsPayment(\WC_Order $order): bool
    {
        $olds = $order instanceof \WC_Subscription ? [] : wcs_get_subscriptions_for_order($order, ['order_type' => 'renewal']);
        return (bool) array_filter($olds, fn ($old) => !$old->meta_exists(self::SETTLED) && self::of($old));
    }

    /** Leaves the mark that 0.1.0 did not, so that the lock holds off hold, and while Duely is down. */
    public static function mark(\WC_Subscription $old): void
    {
        if (!self::recorded($old) && $id = self::of($old)) {
            $old->update_meta_data(self::META, $id);
            $old->save_meta_data();
        }
    }

    /** The same for one that Duely has just listed as its own. */
    public static function markListed(string $id): void
    {
        $isImport = preg_match('/^wc_(\d+)$/', $id, $number) && function_exists('wcs_get_subscription');
        if ($isImport && $old = wcs_get_subscription((int) $number[1])) {
            self::$answers[$old->get_id()] = $id;
            self::mark($old);
        }
    }
}
