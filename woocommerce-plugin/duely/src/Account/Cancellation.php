<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Account;

use Duely\WooCommerce\{Api, Jobs, Refused, Unavailable, Words};

/** A cancellation that was asked for in the shop. It reaches Duely even if Duely is down just then. */
final class Cancellation
{
    private const JOB = 'duely_cancel';

    public static function register(): void
    {
        add_action(self::JOB, self::sendInJob(...), 10, 2);
    }

    /** @return array{string, string} what to tell whoever asked, and the kind of that notice */
    public static function ask(string $id): array
    {
        try {
            $subscription = self::send($id);
        } catch (Unavailable) {
            Jobs::queue(self::JOB, $id);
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

    private static function send(string $id): array
    {
        $api = Api::patient();
        try {
            return $api->command($id, 'cancel');
        } catch (Refused $refusal) {
            // After a second click, what was asked for is already so.
            $subscription = $api->subscription($id);
            return $subscription && ($subscription['cancel_at'] || $subscription['ended_at']) ? $subscription : throw $refusal;
        }
    }

    private static function sendInJob(string $id, int $try): void
    {
        try {
            self::send($id);
        } catch (Unavailable) {
            Jobs::retry(self::JOB, $id, $try);
        }
    }
}
