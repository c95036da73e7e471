<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Account;

use Duely\WooCommerce\{Api, Failure};
use Duely\WooCommerce\Migration\Takeover;
use Duely\WooCommerce\Orders\HostedSignup;

use const Duely\WooCommerce\FILE;

/** The Subscriptions tab of My account. It shares the endpoint of Subscriptions' own tab, so that links outlive that. */
final class Tab
{
    private const ENDPOINT = 'subscriptions';
    private const CONTENT = 'woocommerce_account_subscriptions_endpoint';

    public static function register(): void
    {
        add_filter('woocommerce_get_query_vars', self::addEndpoint(...), 20);
        add_filter('woocommerce_account_menu_items', self::addMenuItem(...), 20);
        add_filter('woocommerce_endpoint_subscriptions_title', fn () => __('Subscriptions', 'duely'));
        add_filter('wcs_my_account_redirect_to_single_subscription', '__return_false');
        add_action(self::CONTENT, self::show(...), 5);
        add_action('template_redirect', self::act(...));
    }

    public static function url(): string
    {
        return wc_get_account_endpoint_url(self::ENDPOINT);
    }

    public static function leaveFor(string $notice = '', string $kind = 'notice'): never
    {
        if ($notice) {
            wc_add_notice(esc_html($notice), $kind);
        }
        wp_safe_redirect(self::url(), 303);
        exit;
    }

    private static function addEndpoint(array $endpoints): array
    {
        $endpoints[self::ENDPOINT] = get_option('woocommerce_myaccount_subscriptions_endpoint') ?: self::ENDPOINT;
        return $endpoints;
    }

    private static function addMenuItem(array $items): array
    {
        $place = (int) array_search('orders', array_keys($items), true) + 1;
        return array_slice($items, 0, $place) + [self::ENDPOINT => __('Subscriptions', 'duely')] + $items;
    }

    private static function show(): void
    {
        $subscriber = Subscriber::of(get_current_user_id());
        $api = Api::quick();
        try {
            $subscriber->refresh($api);
            $ids = array_map(strval(...), array_keys($subscriber->statuses()));
            $details = array_combine($ids, array_map($api->subscription(...), $ids));
        } catch (Failure) {
            $details = [];
        }
        $hasOthers = self::leaveOthersToSubscriptions();
        if ($subscriber->statuses() || !$hasOthers) {
            $values = ['statuses' => $subscriber->statuses(), 'details' => $details];
            wc_get_template('duely-subscriptions.php', $values, '', dirname(FILE) . '/templates/');
        }
    }

    /** Its list follows ours, with only those that it still bills. */
    private static function leaveOthersToSubscriptions(): bool
    {
        if (!function_exists('wcs_get_users_subscriptions')) {
            return false;
        }
        add_filter('wcs_get_users_subscriptions', fn (array $all) => array_filter($all, fn ($old) => !Takeover::of($old)));
        $hasOthers = (bool) wcs_get_users_subscriptions();
        if (!$hasOthers) {
            remove_all_actions(self::CONTENT, 10);
        }
        return $hasOthers;
    }

    private static function act(): void
    {
        if (!isset($_POST['duely_action']) || !$subscriber = Subscriber::of(get_current_user_id())) {
            return;
        }
        $id = sanitize_text_field(wp_unslash($_POST['duely_subscription'] ?? ''));
        if (!wp_verify_nonce(sanitize_key($_POST['_wpnonce'] ?? ''), 'duely_account') || !isset($subscriber->statuses()[$id])) {
            self::leaveFor(__('That page was out of date, so nothing was done. Please try again.', 'duely'), 'error');
        }
        if ($_POST['duely_action'] === 'cancel') {
            self::leaveFor(...Cancellation::ask($id));
        }
        try {
            // A link lets its holder act as the customer and soon expires, so it is made on a click.
            wp_redirect(HostedSignup::paymentUrl($id) ?? Api::patient()->command($id, 'portal-link')['url'], 303);
            exit;
        } catch (Failure) {
            self::leaveFor(__('Your subscription cannot be opened just now. Please try again later.', 'duely'), 'error');
        }
    }
}
