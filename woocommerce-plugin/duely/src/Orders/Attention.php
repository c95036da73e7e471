<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Account\Subscriber;
use Duely\WooCommerce\{Api, Failure, Refused, Unavailable};

/** Orders that need a person. Each has a notice on every admin page until it is dealt with. */
final class Attention
{
    private const FAILED = '_duely_signup_failed';
    private const UNDONE = '_duely_order_undone';
    private const MAILED = '_duely_staff_mailed';
    private const ACTION = 'duely_attention';
    private const SHOWN = 5;

    public static function register(): void
    {
        add_action('woocommerce_order_status_refunded', fn ($id) => self::askIfUndone(wc_get_order($id)));
        add_action('woocommerce_order_status_cancelled', fn ($id) => self::askIfUndone(wc_get_order($id)));
        add_action('admin_notices', self::show(...));
        add_action('admin_post_' . self::ACTION, self::answer(...));
    }

    public static function signupFailed(\WC_Order $order, Failure $failure): void
    {
        $text = sprintf(
            $failure instanceof Unavailable
                /* translators: %s: the reason */
                ? __('Its subscription has not started yet: %s. It will be tried again.', 'duely')
                /* translators: %s: the reason */
                : __('Its subscription could not start, and will not renew: %s.', 'duely'),
            rtrim($failure->getMessage(), '.'),
        );
        if (!$order->get_meta(self::FAILED) || ($failure instanceof Refused && $order->get_meta(self::FAILED) !== $text)) {
            $order->add_order_note(esc_html($text));
        }
        self::note($order, self::FAILED, $text);
    }

    public static function signupDone(\WC_Order $order): void
    {
        self::note($order, self::FAILED, null);
        if ($order->has_status(['refunded', 'cancelled'])) {
            self::askIfUndone($order);
        }
    }

    public static function mail(\WC_Order $order): void
    {
        $text = $order->get_meta(self::FAILED);
        if ($text && !$order->get_meta(self::MAILED)) {
            self::note($order, self::MAILED, 'yes');
            /* translators: %s: an order's number */
            $subject = sprintf(__('The subscription of order %s has not started', 'duely'), $order->get_order_number());
            wp_mail(get_option('admin_email'), $subject, "$text\n\n{$order->get_edit_order_url()}");
        }
    }

    /** Giving the money back does not end a subscription, and only staff know whether it should. */
    private static function askIfUndone(\WC_Order $order): void
    {
        $ended = array_intersect(Subscriber::of($order->get_customer_id())?->statuses() ?? [], Subscriber::ENDED);
        if (array_diff(FixedTerms::started($order), array_keys($ended))) {
            $text = $order->has_status('refunded')
                ? __('It is refunded in full, but its subscription goes on renewing.', 'duely')
                : __('It is cancelled, but its subscription goes on renewing.', 'duely');
            $order->add_order_note(esc_html($text));
            self::note($order, self::UNDONE, $text);
        }
    }

    private static function note(\WC_Order $order, string $matter, ?string $text): void
    {
        $text === null ? $order->delete_meta_data($matter) : $order->update_meta_data($matter, $text);
        $order->save_meta_data();
    }

    private static function show(): void
    {
        if (!current_user_can('edit_shop_orders')) {
            return;
        }
        $answers = [
            self::FAILED => ['retry' => __('Try again', 'duely'), 'dismiss' => __('Dismiss', 'duely')],
            self::UNDONE => ['cancel' => __('Cancel the subscription now', 'duely'), 'dismiss' => __('Keep it', 'duely')],
        ];
        foreach ($answers as $matter => $labels) {
            $query = ['type' => 'shop_order', 'meta_key' => $matter, 'meta_compare' => 'EXISTS', 'limit' => self::SHOWN];
            foreach (wc_get_orders($query) as $order) {
                self::notice($order, $matter, $labels);
            }
        }
    }

    private static function notice(\WC_Order $order, string $matter, array $labels): void
    {
        printf(
            '<div class="notice notice-error duely-attention"><p><a href="%s"><strong>%s</strong></a>: %s</p><p>',
            esc_url($order->get_edit_order_url()),
            /* translators: %s: an order's number */
            esc_html(sprintf(__('Order %s', 'duely'), $order->get_order_number())),
            esc_html($order->get_meta($matter)),
        );
        foreach ($labels as $answer => $label) {
            $query = ['action' => self::ACTION, 'order' => $order->get_id(), 'matter' => $matter, 'answer' => $answer];
            $url = wp_nonce_url(add_query_arg($query, admin_url('admin-post.php')), self::ACTION);
            printf('<a class="button" href="%s">%s</a> ', esc_url($url), esc_html($label));
        }
        echo '</p></div>';
    }

    private static function answer(): void
    {
        check_admin_referer(self::ACTION);
        $order = wc_get_order(absint($_GET['order'] ?? 0));
        $matter = ($_GET['matter'] ?? '') === self::FAILED ? self::FAILED : self::UNDONE;
        if (!$order || !current_user_can('edit_shop_orders')) {
            wp_die(esc_html__('You cannot change this order.', 'duely'), '', ['response' => 403]);
        }
        // A colleague may have answered since this page was loaded.
        match ($order->get_meta($matter) ? $_GET['answer'] ?? '' : '') {
            'retry' => Signup::attempt($order->get_id(), Api::patient()),
            'cancel' => self::cancelNow($order),
            'dismiss' => self::note($order, $matter, null),
            default => null,
        };
        wp_safe_redirect($order->get_edit_order_url());
        exit;
    }

    private static function cancelNow(\WC_Order $order): void
    {
        $api = Api::patient();
        try {
            foreach (FixedTerms::started($order) as $id) {
                if (!($api->subscription($id)['ended_at'] ?? null)) {
                    $api->command($id, 'cancel', ['now' => true]);
                }
            }
        } catch (Failure $failure) {
            /* translators: %s: the reason */
            $text = __('Its subscription could not be cancelled, and goes on renewing: %s.', 'duely');
            self::note($order, self::UNDONE, sprintf($text, rtrim($failure->getMessage(), '.')));
            return;
        }
        $order->add_order_note(__('Its subscription is cancelled.', 'duely'), 0, true);
        self::note($order, self::UNDONE, null);
    }
}
