<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Automattic\WooCommerce\StoreApi\Schemas\V1\CartSchema;

use const Duely\WooCommerce\{FILE, VERSION};

/** The terms in the cart and at checkout, classic and block: on each line, and for each subscription under the totals. */
final class Summary
{
    public static function register(): void
    {
        add_filter('woocommerce_get_item_data', self::addToLine(...), 20, 2);
        add_action('woocommerce_cart_totals_after_order_total', self::showRows(...));
        add_action('woocommerce_review_order_after_order_total', self::showRows(...));
        add_action('woocommerce_init', self::extendStoreApi(...));
        add_action('woocommerce_blocks_enqueue_cart_block_scripts_after', self::enqueue(...));
        add_action('woocommerce_blocks_enqueue_checkout_block_scripts_after', self::enqueue(...));
    }

    /** The mini cart reads the cart on every page, and those pages must not wait for Duely. */
    public static function schedulesToQuote(): array
    {
        $mayWait = wp_is_serving_rest_request() || wp_doing_ajax() || (did_action('wp') && (is_cart() || is_checkout()));
        return $mayWait ? Recurring::schedules() : [];
    }

    private static function addToLine(array $data, array $item): array
    {
        if ($terms = Cart::terms($item)) {
            $price = wc_get_price_to_display($item['data'], ['price' => Cart::price($item), 'display_context' => 'cart']);
            $data[] = ['key' => __('Subscription', 'duely'), 'value' => esc_html(Wording::price($terms, (float) $price))];
        }
        return $data;
    }

    private static function summaries(): array
    {
        $summarise = fn (Schedule $schedule) => Wording::summary($schedule, Quote::ifKnown($schedule));
        return array_values(array_map($summarise, self::schedulesToQuote()));
    }

    private static function showRows(): void
    {
        foreach (self::summaries() as ['title' => $title, 'total' => $total, 'details' => $details]) {
            printf(
                '<tr class="duely-terms"><th>%1$s</th><td data-title="%1$s"><strong>%2$s</strong><br><small>%3$s</small></td></tr>',
                esc_html($title),
                esc_html($total),
                implode('<br>', array_map(esc_html(...), $details)),
            );
        }
    }

    private static function extendStoreApi(): void
    {
        woocommerce_store_api_register_endpoint_data([
            'endpoint' => CartSchema::IDENTIFIER,
            'namespace' => 'duely',
            'data_callback' => fn () => ['subscriptions' => self::summaries()],
            'schema_callback' => fn () => ['subscriptions' => ['type' => 'array', 'readonly' => true]],
        ]);
    }

    private static function enqueue(): void
    {
        $needs = ['wp-element', 'wp-plugins', 'wc-blocks-checkout'];
        wp_enqueue_script('duely-blocks', plugins_url('assets/blocks.js', FILE), $needs, VERSION, true);
    }
}
