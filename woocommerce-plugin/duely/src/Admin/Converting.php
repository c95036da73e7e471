<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Admin;

use Duely\WooCommerce\Products\Conversion;
use Duely\WooCommerce\Refused;

/** Converts Subscriptions' products: one from its panel, or many from the list of products. */
final class Converting
{
    private const ACTION = 'duely_convert';

    public static function register(): void
    {
        add_action('admin_post_' . self::ACTION, self::convertOne(...));
        add_filter('bulk_actions-edit-product', fn (array $actions) => $actions + [self::ACTION => __('Convert to Duely', 'duely')]);
        add_filter('handle_bulk_actions-edit-product', self::convertMany(...), 10, 3);
        add_action('admin_notices', self::report(...));
    }

    public static function url(int $product): string
    {
        return wp_nonce_url(admin_url('admin-post.php?action=' . self::ACTION . "&product=$product"), self::ACTION);
    }

    private static function convertOne(): void
    {
        check_admin_referer(self::ACTION);
        $product = absint($_GET['product'] ?? 0);
        wp_safe_redirect(self::convertMany(get_edit_post_link($product, 'url') ?: admin_url(), self::ACTION, [$product]));
        exit;
    }

    private static function convertMany(string $back, string $action, array $products): string
    {
        if ($action === self::ACTION) {
            $allowed = array_filter(array_map(intval(...), $products), fn (int $id) => current_user_can('edit_product', $id));
            set_transient(self::results(), array_map(self::convert(...), $allowed), HOUR_IN_SECONDS);
        }
        return $back;
    }

    private static function convert(int $product): string
    {
        try {
            $result = Conversion::isDue($product)
                ? implode(' ', [__('Converted.', 'duely'), ...Conversion::convert($product)])
                : __('There is nothing to convert.', 'duely');
        } catch (Refused $refusal) {
            /* translators: %s: the reason */
            $result = sprintf(__('Not converted. %s.', 'duely'), $refusal->getMessage());
        }
        return get_the_title($product) . ": $result";
    }

    private static function report(): void
    {
        if ($results = get_transient(self::results())) {
            delete_transient(self::results());
            wp_admin_notice(implode('<br>', array_map(esc_html(...), $results)), ['type' => 'info']);
        }
    }

    private static function results(): string
    {
        return 'duely_conversions_' . get_current_user_id();
    }
}
