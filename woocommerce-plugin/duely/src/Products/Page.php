<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Products;

use Duely\WooCommerce\Checkout\{Quote, Wording};
use Duely\WooCommerce\{Failure, Words};

use const Duely\WooCommerce\{FILE, VERSION};

/** The terms in the catalogue. These pages are often cached and never wait for Duely, so a script asks for the date. */
final class Page
{
    public static function register(): void
    {
        add_filter('woocommerce_get_price_html', self::addInterval(...), 20, 2);
        add_action('woocommerce_before_add_to_cart_form', self::showTerms(...));
        add_filter('woocommerce_available_variation', self::addToVariation(...), 20, 3);
        add_action('wc_ajax_duely_first_renewal', self::answerFirstRenewal(...));
    }

    private static function addInterval(mixed $html, \WC_Product $product): mixed
    {
        $intervals = array_values(array_unique(array_map(fn (?Terms $terms) => $terms?->interval, Terms::onSale($product))));
        if (!$html || !array_filter($intervals)) {
            return $html;
        }
        $words = count($intervals) === 1 ? Words::every($intervals[0]) : __('by subscription', 'duely');
        return "$html <span class=\"duely-interval\">" . esc_html($words) . '</span>';
    }

    private static function showTerms(): void
    {
        global $product;
        if (array_filter(Terms::onSale($product))) {
            wp_enqueue_script('duely-product', plugins_url('assets/product.js', FILE), ['jquery'], VERSION, true);
            echo $product->is_type('variable') ? '' : self::terms($product);
        }
    }

    private static function addToVariation(array $data, \WC_Product $product, \WC_Product $variation): array
    {
        $data['availability_html'] = self::terms($variation) . $data['availability_html'];
        return $data;
    }

    private static function terms(\WC_Product $product): string
    {
        if (!$terms = Terms::of($product)) {
            return '';
        }
        $shown = fn (mixed $price) => (float) wc_get_price_to_display($product, ['price' => $price]);
        return sprintf(
            '<p class="duely-terms">%s<br><span data-duely-first-renewal="%s">%s</span></p>',
            esc_html(Wording::offer($terms, $shown($product->get_price()), $shown($terms->signupFee))),
            esc_url(add_query_arg('duely_product', $product->get_id(), \WC_AJAX::get_endpoint('duely_first_renewal'))),
            esc_html(Wording::firstRenewal($terms, null)),
        );
    }

    private static function answerFirstRenewal(): void
    {
        $terms = Terms::of(wc_get_product(absint($_GET['duely_product'] ?? 0)));
        try {
            $date = $terms ? Quote::firstRenewal($terms) : null;
        } catch (Failure) {
            $date = null;
        }
        wp_send_json($date ? Wording::firstRenewal($terms, $date) : null);
    }
}
