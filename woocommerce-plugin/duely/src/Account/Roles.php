<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Account;

use Duely\WooCommerce\Migration\Takeover;
use Duely\WooCommerce\Settings;

/** A customer has the active role while any subscription serves them, in Duely or still in Subscriptions. */
final class Roles
{
    private const SERVING = ['trialing', 'active', 'past_due'];

    public static function register(): void
    {
        add_filter('woocommerce_subscriptions_update_users_role', self::letSubscriptionsChange(...), 10, 3);
    }

    public static function settle(Subscriber $subscriber): void
    {
        $user = new \WP_User($subscriber->user->ID);
        if (in_array('administrator', $user->roles, true) || is_super_admin($user->ID)) {
            return;
        }
        $roles = [Settings::activeRole(), Settings::inactiveRole()];
        $isServed = self::isServedByDuely($subscriber) || self::isServedBySubscriptions($user->ID);
        [$given, $taken] = $isServed ? $roles : array_reverse($roles);
        if ($given !== $taken) {
            $user->remove_role($taken);
        }
        $user->add_role($given);
    }

    /** Subscriptions sees only its own, so it would take the role of somebody whom Duely serves. */
    private static function letSubscriptionsChange(mixed $may, \WP_User $user, string $role): bool
    {
        $subscriber = Subscriber::of($user->ID);
        $migrated = array_filter(array_map(Takeover::recorded(...), wcs_get_users_subscriptions($user->ID)));
        if (!$subscriber || !($migrated || $subscriber->statuses())) {
            return (bool) $may;
        }
        $subscriber->refreshLater();
        $hasUnheardOf = array_diff($migrated, array_keys($subscriber->statuses()));
        return $may && ($role === 'default_subscriber_role' || !($hasUnheardOf || self::isServedByDuely($subscriber)));
    }

    private static function isServedByDuely(Subscriber $subscriber): bool
    {
        return (bool) array_intersect($subscriber->statuses(), self::SERVING);
    }

    private static function isServedBySubscriptions(int $user): bool
    {
        return function_exists('wcs_get_users_subscriptions') && array_filter(
            wcs_get_users_subscriptions($user),
            fn ($old) => $old->has_status(['active', 'pending-cancel']) && !Takeover::recorded($old),
        );
    }
}
