<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Account\Subscriber;
use Duely\WooCommerce\{Api, Failure, Jobs, Mutex, Refused, Unavailable};
use Duely\WooCommerce\Checkout\Schedule;

/** Starts a paid order's subscriptions in Duely, each once. */
final class Signup
{
    /** The one-file example's name for it, so that what it had queued is not lost. */
    public const JOB = 'duely_sign_up';

    private const DUE_AT = '_duely_due_at';
    private const NOT_PAID = ['checkout-draft', 'pending', 'on-hold', 'failed', 'cancelled', 'refunded', 'trash'];

    public static function register(): void
    {
        remove_all_actions(self::JOB);
        add_action(self::JOB, self::tryInJob(...), 10, 2);
        add_action('woocommerce_order_status_changed', self::whenDue(...), 10, 4);
    }

    /** @return ?Failure why a subscription has not started, which staff have then been shown */
    public static function attempt(int $id, Api $api): ?Failure
    {
        try {
            return Mutex::onOrder($id, 0, fn (\WC_Order $order) => self::startAll($order, $api));
        } catch (Unavailable $busy) {
            return $busy;
        }
    }

    /** An order can be far older than its payment, and cash on delivery is paid later still. */
    public static function startsAt(\WC_Order $order): \DateTimeInterface
    {
        return new \DateTimeImmutable('@' . ($order->get_meta(self::DUE_AT) ?: time()));
    }

    /** A paid order can have moved on to a status of the shop's own, such as "shipped". */
    public static function isDue(\WC_Order $order): bool
    {
        $hasMovedOn = ($order->get_date_paid() || $order->get_meta(self::DUE_AT)) && !$order->has_status(self::NOT_PAID);
        return $order->is_paid() || $hasMovedOn || HostedSignup::isAwaited($order);
    }

    /** The try at the end of this request spares the buyer the wait for the job. */
    private static function whenDue(int $id, string $from, string $to, \WC_Order $order): void
    {
        $mayBeOverlooked = $order->is_paid() && !in_array($from, wc_get_is_paid_statuses(), true) && FixedTerms::lacking($order);
        $isToStart = self::isDue($order) && FixedTerms::unstarted($order);
        if ($isToStart && (in_array($from, self::NOT_PAID, true) || !$order->get_meta(self::DUE_AT))) {
            $order->update_meta_data(self::DUE_AT, time());
            $order->save_meta_data();
        }
        if ($mayBeOverlooked || $isToStart) {
            Jobs::queue(self::JOB, $id);
            add_action('shutdown', fn () => self::attempt($id, Api::quick()), 100);
        }
    }

    private static function tryInJob(int $id, int $try): void
    {
        $failure = self::attempt($id, Api::patient());
        if ($failure instanceof Unavailable) {
            Jobs::retry(self::JOB, $id, $try);
        }
        if ($failure instanceof Refused || ($failure && $try === Jobs::TRIES_BEFORE_MAIL)) {
            Attention::mail(wc_get_order($id));
        }
    }

    private static function startAll(\WC_Order $order, Api $api): ?Failure
    {
        $failure = self::withoutTerms($order);
        foreach (FixedTerms::unstarted($order) as $name => $schedule) {
            try {
                self::start($order, $name, $schedule, $api);
            } catch (Failure $latest) {
                $failure = $failure instanceof Unavailable ? $failure : $latest;
            }
        }
        $failure ? Attention::signupFailed($order, $failure) : Attention::signupDone($order);
        try {
            Subscriber::of($order->get_customer_id())?->refresh($api);
        } catch (Failure) {
            Subscriber::of($order->get_customer_id())->refreshLater();
        }
        return $failure;
    }

    /** Only staff can know what its buyer was promised. Under these IDs, nothing can start twice. */
    private static function withoutTerms(\WC_Order $order): ?Refused
    {
        $ids = array_map(fn (int $item) => "wc_{$order->get_id()}_$item", FixedTerms::lacking($order));
        /* translators: %s: IDs for subscriptions */
        $text = __('Checkout noted no terms on it. If its buyer was offered a subscription, sign it up by hand as %s', 'duely');
        return $ids && $order->is_paid() ? new Refused(sprintf($text, implode(', ', $ids))) : null;
    }

    private static function start(\WC_Order $order, string $name, Schedule $schedule, Api $api): void
    {
        // An earlier try may have got through, and the order may have been edited or refunded since.
        $id = SignupBody::id($order, $schedule);
        $started = $api->subscription($id);
        if ($started && $started['customer']['id'] !== SignupBody::customer($order)) {
            /* translators: %s: a subscription's ID */
            throw new Refused(sprintf(__('Another customer’s subscription has the ID %s', 'duely'), $id));
        }
        if (!$started && !self::isDue($order)) {
            return;
        }
        if (!$started) {
            $signup = SignupBody::of($order, $name, $schedule, $api);
            HostedSignup::remember($order, $schedule, $signup);
            $api->post('/subscriptions', $signup);
        }
        foreach (array_intersect_key($order->get_items(), $schedule->lines) as $item) {
            $item->update_meta_data(FixedTerms::SUBSCRIPTION, $id);
            $item->save();
        }
        /* translators: %s: a subscription's ID */
        $order->add_order_note(sprintf(__('Signed up with Duely as %s.', 'duely'), $id));
        OutsideRefunds::bookLater($order);
    }
}
