<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Account;

use Duely\WooCommerce\{Api, Failure, Jobs, Mutex};
use Duely\WooCommerce\Migration\Takeover;

/** An account in the shop, and its subscriptions in Duely. */
final class Subscriber
{
    public const ENDED = ['cancelled', 'expired'];

    private const JOB = 'duely_refresh_subscriber';
    private const STATUSES = '_duely_subscriptions';

    private function __construct(public readonly \WP_User $user)
    {
    }

    public static function register(): void
    {
        add_action(self::JOB, self::refreshInJob(...), 10, 2);
    }

    public static function of(int|string $customer): ?self
    {
        $user = (string) (int) $customer === (string) $customer ? get_userdata((int) $customer) : false;
        return $user ? new self($user) : null;
    }

    /** @return array<string, string> each subscription's status when Duely was last asked, by its ID */
    public function statuses(): array
    {
        return get_user_option(self::STATUSES, $this->user->ID) ?: [];
    }

    /** @return list<string> the IDs of those that have not ended */
    public function open(): array
    {
        return array_map(strval(...), array_keys(array_diff($this->statuses(), self::ENDED)));
    }

    /**
     * Asks Duely, and brings the locks and the role into step. An event only prompts this,
     * so one that comes twice or late can undo nothing.
     */
    public function refresh(Api $api): void
    {
        Mutex::holding("subscriber/{$this->user->ID}", 5, function () use ($api): void {
            $statuses = array_column(array_filter($this->listed($api), $this->holds(...)), 'status', 'id');
            // Another request may have written since this one read the account.
            clean_user_cache($this->user->ID);
            if ($statuses || $this->statuses()) {
                update_user_option($this->user->ID, self::STATUSES, $statuses);
                array_map(Takeover::markListed(...), $this->open());
                Roles::settle($this);
            }
        });
    }

    public function refreshLater(): void
    {
        Jobs::queue(self::JOB, $this->user->ID);
    }

    /** A customer ID from another system can be the number of somebody else's account. One that has matched stays theirs. */
    public function holds(array $subscription): bool
    {
        ['id' => $customer, 'email' => $email] = $subscription['customer'];
        $isKnown = preg_match('/^wc_\d+(_\d+)?$/', $subscription['id']) || isset($this->statuses()[$subscription['id']]);
        return !$subscription['dormant']
            && $customer === (string) $this->user->ID
            && ($isKnown || strcasecmp($email, $this->user->user_email) === 0);
    }

    private function listed(Api $api): array
    {
        $found = [];
        $query = ['customer' => $this->user->ID, 'limit' => 500];
        do {
            $page = $api->get('/subscriptions?' . http_build_query($query, '', '&'));
            array_push($found, ...$page['data']);
            $query['cursor'] = $page['next_cursor'];
        } while ($page['has_more']);
        return $found;
    }

    private static function refreshInJob(int $user, int $try): void
    {
        try {
            self::of($user)?->refresh(Api::patient());
        } catch (Failure) {
            Jobs::retry(self::JOB, $user, $try);
        }
    }
}
