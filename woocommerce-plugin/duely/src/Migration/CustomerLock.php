<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Migration;

use Duely\WooCommerce\Account\{Cancellation, Tab};
use Duely\WooCommerce\Failure;

/** Leads a customer from Subscriptions' pages and links to Duely's, once Duely has taken over. */
final class CustomerLock
{
    private const CAPABILITIES = [
        'edit_shop_subscription_line_items',
        'edit_shop_subscription_payment_method',
        'subscribe_again',
        'switch_shop_subscription',
        'toggle_shop_subscription_auto_renewal',
    ];
    private const PERMISSIONS = [
        'wcs_can_user_resubscribe_to_subscription',
        'woocommerce_subscriptions_can_user_renew_early',
        'woocommerce_subscriptions_can_user_renew_early_via_modal',
    ];

    public static function register(): void
    {
        if (!function_exists('wcs_get_subscription')) {
            return;
        }
        add_filter('map_meta_cap', self::withhold(...), 999, 4);
        foreach (self::PERMISSIONS as $filter) {
            add_filter($filter, fn ($may, $old) => $may && !Takeover::of($old), 999, 2);
        }
        // Subscriptions follows its links at 100.
        add_action('wp_loaded', self::followOldLink(...), 99);
        add_action('template_redirect', self::leaveOldPage(...));
    }

    private static function notice(): string
    {
        return __('That subscription is now managed under Subscriptions in your account. Nothing was changed.', 'duely');
    }

    private static function withhold(array $needed, mixed $capability, mixed $user, array $about): array
    {
        $isLocked = in_array($capability, self::CAPABILITIES, true) && Takeover::of(wcs_get_subscription($about[0] ?? 0));
        return $isLocked ? ['do_not_allow'] : $needed;
    }

    /** Cancel, Reactivate or Suspend, on a page that was loaded before the takeover. */
    private static function followOldLink(): void
    {
        $old = isset($_GET['change_subscription_to']) ? wcs_get_subscription(absint($_GET['subscription_id'] ?? 0)) : null;
        if (!$old || !current_user_can('edit_shop_subscription_status', $old->get_id())) {
            return;
        }
        try {
            $id = Takeover::findOut($old);
        } catch (Failure) {
            Tab::leaveFor(__('Your subscription cannot be changed just now. Please try again later.', 'duely'), 'error');
        }
        if (!$id) {
            return;
        }
        // The link's nonce holds the status that the subscription had, which the takeover may have changed.
        $nonce = sanitize_key($_GET['_wpnonce'] ?? '');
        $isGenuine = array_filter(['active', 'on-hold'], fn ($status) => wp_verify_nonce($nonce, $old->get_id() . $status));
        if ($isGenuine && $_GET['change_subscription_to'] === 'cancelled') {
            Tab::leaveFor(...Cancellation::ask($id));
        }
        Tab::leaveFor(self::notice());
    }

    private static function leaveOldPage(): void
    {
        $number = absint(get_query_var('view-subscription'));
        if ($number && current_user_can('view_order', $number) && Takeover::of(wcs_get_subscription($number))) {
            Tab::leaveFor();
        }
        $order = is_checkout_pay_page() && is_user_logged_in() ? wc_get_order(absint(get_query_var('order-pay'))) : null;
        if ($order && current_user_can('pay_for_order', $order->get_id()) && Takeover::barsPayment($order)) {
            Tab::leaveFor(self::notice());
        }
    }
}
