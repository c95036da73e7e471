<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Events;

use Duely\WooCommerce\{Api, Refused, Unavailable};

/** Reads Duely's events feed, for what no webhook has brought. The first reading meets every subscription. */
final class Feed
{
    public const JOB = 'duely_catch_up';

    private const CURSOR = 'duely_feed_cursor';

    public static function register(): void
    {
        add_action(self::JOB, self::read(...));
        add_action('admin_init', self::schedule(...));
        add_action('action_scheduler_before_process_queue', self::schedule(...));
        // Its subscriptions stop counting towards roles, or start to again.
        add_action('woocommerce_subscriptions_deactivated', self::rewind(...));
        add_action('woocommerce_subscriptions_activated', self::rewind(...));
    }

    public static function rewind(): void
    {
        delete_option(self::CURSOR);
    }

    private static function schedule(): void
    {
        if (!as_has_scheduled_action(self::JOB)) {
            as_schedule_recurring_action(time(), 5 * MINUTE_IN_SECONDS, self::JOB, [], 'duely', true);
        }
    }

    private static function read(): void
    {
        $query = 'limit=100&cursor=' . (int) get_option(self::CURSOR) . '&type=' . implode('&type=', News::TYPES);
        try {
            $page = Api::patient()->get("/events?$query");
            News::take($page['data']);
        } catch (Refused) {
            // The cursor lies past the end of a ledger that was restored.
            self::rewind();
            return;
        } catch (Unavailable) {
            return;
        }
        update_option(self::CURSOR, $page['next_cursor'], false);
        if ($page['has_more']) {
            as_enqueue_async_action(self::JOB, [], 'duely');
        }
    }
}
