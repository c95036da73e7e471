<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** Background work in Action Scheduler. A job's function gets what it is about, and the number of the try. */
final class Jobs
{
    public const TRIES_BEFORE_MAIL = 4;

    public static function queue(string $job, int|string|array $about): void
    {
        as_enqueue_async_action($job, [$about, 1], 'duely');
    }

    /** The wait doubles from a minute to an hour, and no job is given up. */
    public static function retry(string $job, int|string|array $about, int $try): void
    {
        $wait = min(30 * 2 ** min($try, 7), HOUR_IN_SECONDS);
        as_schedule_single_action(time() + $wait, $job, [$about, $try + 1], 'duely');
    }
}
