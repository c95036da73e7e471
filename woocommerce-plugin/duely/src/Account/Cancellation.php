<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Account;

use Duely\WooCommerce\{Api, Jobs, Refused, Settings, Unavailable, Words};

/** A cancellation that a customer asked for in the shop. It reaches Duely even if Duely is down just then. */
final class Cancellation
{
    private const JOB = 'duely_cancel';

    public static function register(): void
    {
        add_action(self::JOB, self::sendInJob(...), 10, 2);
    }

    /** @return array{string, string} what to tell them, and the kind of that notice */
    public static function ask(string $id): array
    {
        // Under its key, a late repeat cannot cancel what the customer has taken back since.
        $request = ['id' => $id, 'at' => time(), 'key' => uniqid('shop-cancel/')];
        try {
            $subscription = self::send($request);
        } catch (Unavailable) {
            Jobs::queue(self::JOB, $request);
            return [__('The cancellation is recorded. It will show here once it has been carried out.', 'duely'), 'notice'];
        } catch (Refused $refusal) {
            /* translators: %s: the reason */
            return [sprintf(__('The subscription could not be cancelled: %s', 'duely'), $refusal->getMessage()), 'error'];
        }
        if (in_array($subscription['status'], Subscriber::ENDED, true) || !$subscription['cancel_at']) {
            return [__('The subscription is cancelled.', 'duely'), 'success'];
        }
        /* translators: %s: a date */
        $text = __('The subscription is cancelled. It ends on %s, with no further renewal.', 'duely');
        return [sprintf($text, Words::date($subscription['cancel_at'])), 'success'];
    }

    private static function send(array $request): array
    {
        $api = Api::patient();
        try {
            return $api->command($request['id'], 'cancel', key: $request['key'], byCustomer: true);
        } catch (Refused $refusal) {
            // After a second click, what was asked for is already so.
            $subscription = $api->subscription($request['id']);
            return $subscription && ($subscription['cancel_at'] || $subscription['ended_at']) ? $subscription : throw $refusal;
        }
    }

    /** The customer has been told that it is recorded, so staff hear of any other outcome. */
    private static function sendInJob(array $request, int $try): void
    {
        try {
            if ($late = self::billedSince($request['at'], self::send($request))) {
                /* translators: %s: a cycle's number */
                $text = __('Cycle %s was billed before it reached Duely. Refund or waive what the customer does not owe.', 'duely');
                self::tellStaff($request, sprintf($text, implode(', ', $late)));
            }
        } catch (Unavailable $failure) {
            Jobs::retry(self::JOB, $request, $try);
            if ($try === Jobs::TRIES_BEFORE_MAIL) {
                /* translators: %s: the reason */
                $text = __('It has not reached Duely yet, and will be tried again: %s', 'duely');
                self::tellStaff($request, sprintf($text, $failure->getMessage()));
            }
        } catch (Refused $refusal) {
            /* translators: %s: the reason */
            $text = __('Duely has refused it, and the customer does not know that: %s', 'duely');
            self::tellStaff($request, sprintf($text, $refusal->getMessage()));
        }
    }

    /** @return list<int> the numbers of those cycles */
    private static function billedSince(int $moment, array $subscription): array
    {
        $isLate = function (array $cycle) use ($moment): bool {
            // A manual payment has an order and no attempt.
            $billedAt = end($cycle['attempts'])['at'] ?? ($cycle['order_id'] ? $cycle['due_at'] : null);
            return $billedAt && strtotime($billedAt) > $moment;
        };
        return array_column(array_filter($subscription['cycles'], $isLate), 'number');
    }

    private static function tellStaff(array $request, string $outcome): void
    {
        /* translators: 1: a subscription's ID, 2: a date */
        $asked = sprintf(__('The cancellation of %1$s, asked for on %2$s', 'duely'), $request['id'], wp_date(wc_date_format(), $request['at']));
        wp_mail(get_option('admin_email'), $asked, "$outcome\n\n" . Settings::consoleUrl($request['id']));
    }
}
