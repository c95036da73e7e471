<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

use Duely\WooCommerce\Account\Tab;
use Duely\WooCommerce\Checkout\{Quote, Schedule, Wording};

/** The terms on the order's own pages and in its mail. */
final class Confirmation
{
    public static function register(): void
    {
        add_action('woocommerce_order_details_after_order_table', self::show(...));
        add_action('woocommerce_pay_order_before_payment', fn () => self::show(wc_get_order(absint(get_query_var('order-pay')))));
        add_action('woocommerce_email_after_order_table', self::addToMail(...), 10, 3);
    }

    private static function addToMail(mixed $order, mixed $isForStaff, mixed $isPlain): void
    {
        if (!$isPlain) {
            self::show($order);
        } elseif ($summaries = self::summaries($order)) {
            foreach ($summaries as ['title' => $title, 'total' => $total, 'details' => $details]) {
                echo "\n", esc_html(rtrim("$title: $total", ': ')), "\n", esc_html(implode("\n", $details)), "\n";
            }
            echo "\n", esc_html(self::invitation($order)), ': ', esc_url(Tab::url()), "\n\n";
        }
    }

    private static function show(mixed $order): void
    {
        if (!$summaries = self::summaries($order)) {
            return;
        }
        echo '<section class="duely-terms">';
        foreach ($summaries as ['title' => $title, 'total' => $total, 'details' => $details]) {
            $heading = esc_html(rtrim("$title: $total", ': '));
            printf('<h3>%s</h3><p>%s</p>', $heading, implode('<br>', array_map(esc_html(...), $details)));
        }
        printf('<p><a href="%s">%s</a></p></section>', esc_url(Tab::url()), esc_html(self::invitation($order)));
    }

    private static function summaries(mixed $order): array
    {
        if (!$order instanceof \WC_Order || $order->has_status(['cancelled', 'refunded'])) {
            return [];
        }
        // A subscription starts when its order is paid, so until then it has no dates.
        $hasStart = Signup::isDue($order);
        return array_map(function (Schedule $schedule) use ($order, $hasStart): array {
            $quote = Quote::ifKnown($schedule, $hasStart ? Signup::startsAt($order) : null);
            $summary = Wording::summary($schedule, $quote);
            if ($quote?->firstAt && !$hasStart) {
                $summary['details'][] = __('The dates move back if your payment arrives after today.', 'duely');
            }
            return $summary;
        }, FixedTerms::schedules($order));
    }

    private static function invitation(\WC_Order $order): string
    {
        return HostedSignup::isAwaited($order)
            ? __('Your subscription starts once you have saved a payment method in your account', 'duely')
            : __('Manage or cancel your subscription in your account', 'duely');
    }
}
