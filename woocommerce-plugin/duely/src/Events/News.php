<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Events;

use Duely\WooCommerce\Account\Subscriber;
use Duely\WooCommerce\{Api, Refused};

/** What the shop does about events. Each step goes by how things stand now, so none minds a repeat. */
final class News
{
    public const TYPES = [
        'subscription.created',
        'subscription.updated',
        'subscription.trialing',
        'subscription.active',
        'subscription.past_due',
        'subscription.on_hold',
        'subscription.paused',
        'subscription.cancelled',
        'subscription.expired',
    ];

    public static function take(array $events): void
    {
        $events = array_filter(
            $events,
            fn ($event) => isset($event['data']['subscription']) && in_array($event['type'], self::TYPES, true),
        );
        $customers = array_map(fn (array $event) => $event['data']['subscription']['customer']['id'], $events);
        foreach (array_unique($customers) as $customer) {
            Subscriber::of($customer)?->refresh(Api::patient());
        }
        foreach ($events as $event) {
            try {
                do_action('duely_subscription_event', $event);
            } catch (Refused $refusal) {
                // Another try would get the same answer, and hold up the events behind it.
                wc_get_logger()->error("Event {$event['id']}: {$refusal->getMessage()}", ['source' => 'duely']);
            }
        }
    }
}
