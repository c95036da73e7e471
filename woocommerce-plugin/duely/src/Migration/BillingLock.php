<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Migration;

/** Keeps Subscriptions from billing what Duely has taken over, whoever or whatever asks it to. */
final class BillingLock
{
    private const CART_KEYS = ['subscription_renewal', 'subscription_resubscribe', 'subscription_switch'];
    private const STAFF_ACTIONS = [
        'wcs_process_renewal',
        'wcs_create_pending_renewal',
        'wcs_create_pending_parent',
        'wcs_retry_renewal_payment',
    ];

    public static function register(): void
    {
        if (!function_exists('wcs_get_subscription')) {
            return;
        }
        add_action('woocommerce_subscription_pre_update_status', fn ($from, $to, $old) => Takeover::mark($old), 10, 3);
        add_action('woocommerce_subscription_status_active', self::keepIdle(...), 0);
        add_action('woocommerce_scheduled_subscription_payment', self::stopRenewal(...), -999);
        // This closes the Pay button, the link in the mail and the automatic retries.
        add_filter('woocommerce_order_needs_payment', fn ($needs, $order) => $needs && !Takeover::barsPayment($order), 999, 2);
        add_action('woocommerce_check_cart_items', self::checkCart(...));
        add_filter('woocommerce_order_actions', self::staffActions(...), 999, 2);
    }

    /** Whatever makes it active also gives it a next payment. */
    private static function keepIdle(\WC_Subscription $old): void
    {
        if (Takeover::recorded($old)) {
            $old->set_requires_manual_renewal(true);
            $old->delete_date('next_payment');
            $old->save();
        }
    }

    /** Subscriptions has no filter for this. Action Scheduler shows the message beside the failed job. */
    private static function stopRenewal(mixed $old): void
    {
        if ($id = Takeover::of(wcs_get_subscription($old))) {
            /* translators: %s: a subscription's ID in Duely */
            throw new \RuntimeException(sprintf(__('Not renewed, because Duely bills it as %s.', 'duely'), $id));
        }
    }

    /** A renewal can have been put in the cart before the takeover. */
    private static function checkCart(): void
    {
        foreach (WC()->cart->get_cart() as $item) {
            $about = current(array_intersect_key($item, array_flip(self::CART_KEYS)));
            $unpaid = empty($about['subscription_renewal_early']) ? wc_get_order($about['renewal_order_id'] ?? 0) : null;
            $isPayable = $unpaid && $unpaid->needs_payment();
            if ($about && !$isPayable && Takeover::of(wcs_get_subscription($about['subscription_id']))) {
                /* translators: %s: a product */
                $text = __('Please remove “%s” from your cart. It is now managed under Subscriptions in your account.', 'duely');
                wc_add_notice(esc_html(sprintf($text, $item['data']->get_name())), 'error');
            }
        }
    }

    private static function staffActions(array $actions, mixed $order = null): array
    {
        return Takeover::of($order) ? array_diff_key($actions, array_flip(self::STAFF_ACTIONS)) : $actions;
    }
}
