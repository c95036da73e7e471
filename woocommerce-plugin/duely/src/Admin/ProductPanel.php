<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Admin;

use Duely\WooCommerce\Products\{Conversion, Seller, Terms};
use Duely\WooCommerce\Refused;

/** The Renewals panel of a product, and the same fields on each variation. WooCommerce checks who saves them. */
final class ProductPanel
{
    public static function register(): void
    {
        add_filter('woocommerce_product_data_tabs', fn (array $tabs) => $tabs + ['duely' => [
            'label' => __('Renewals', 'duely'),
            'target' => 'duely_product_data',
            'class' => ['hide_if_grouped', 'hide_if_external'],
            'priority' => 15,
        ]]);
        add_action('woocommerce_product_data_panels', self::showPanel(...));
        add_action('woocommerce_product_after_variable_attributes', self::showOnVariation(...), 10, 3);
        add_action('woocommerce_admin_process_product_object', self::save(...));
        add_action('woocommerce_admin_process_variation_object', self::save(...));
    }

    private static function showPanel(): void
    {
        global $product_object;
        $id = $product_object->get_id();
        echo '<div id="duely_product_data" class="panel woocommerce_options_panel hidden">';
        if ($obstacle = Seller::obstacle($product_object)) {
            /* translators: %s: the reason */
            printf('<p><strong>%s</strong></p>', esc_html(sprintf(__('This product cannot be bought. %s.', 'duely'), $obstacle)));
        }
        if (Conversion::isDue($id)) {
            printf(
                '<p>%s</p><p><a class="button" href="%s">%s</a></p>',
                esc_html__('This is a product of WooCommerce Subscriptions. Convert it, and Duely bills its new subscribers on the same terms.', 'duely'),
                esc_url(Converting::url($id)),
                esc_html__('Convert to Duely', 'duely'),
            );
        } else {
            self::showFields($id, __('Such as “1 month” or “2 weeks”. Leave it empty for a product that does not renew.', 'duely'), '');
        }
        echo '</div>';
    }

    private static function showOnVariation(int $place, array $data, \WP_Post $variation): void
    {
        if (!Conversion::isDue($variation->post_parent)) {
            $help = __('Such as “1 year”. Leave it empty for all of the product’s terms, or enter “once” if this variation does not renew.', 'duely');
            self::showFields($variation->ID, $help, 'form-row form-row-full');
        }
    }

    private static function showFields(int $id, string $intervalHelp, string $class): void
    {
        $texts = [
            'duely_interval' => [__('Renews every', 'duely'), $intervalHelp],
            'duely_trial_days' => [__('Free trial (days)', 'duely'), __('Nothing is charged until it ends.', 'duely')],
            'duely_signup_fee' => [__('Signup fee', 'duely'), __('For each unit, billed with the first period that is paid.', 'duely')],
            'duely_payments' => [__('Number of payments', 'duely'), __('Leave it empty to renew until cancelled.', 'duely')],
        ];
        foreach (Terms::ownFields($id) as $name => $value) {
            woocommerce_wp_text_input([
                'id' => "{$name}_$id",
                'name' => "duely[$id][$name]",
                'value' => $value,
                'label' => $texts[$name][0],
                'description' => $texts[$name][1],
                'data_type' => $name === 'duely_signup_fee' ? 'price' : '',
                'wrapper_class' => $class,
            ]);
        }
    }

    /** What is wrong is stored all the same, and keeps the product from being sold as if it did not renew. */
    private static function save(\WC_Product $product): void
    {
        $given = wc_clean(wp_unslash($_POST['duely'][$product->get_id()] ?? null));
        if (!is_array($given)) {
            return;
        }
        $empty = array_fill_keys(Terms::FIELDS, '');
        $fields = array_intersect_key(array_filter($given, is_string(...)), $empty) + $empty;
        $fields['duely_signup_fee'] = str_replace(wc_get_price_decimal_separator(), '.', $fields['duely_signup_fee']);
        foreach ($fields as $name => $value) {
            $value === '' ? $product->delete_meta_data($name) : $product->update_meta_data($name, $value);
        }
        try {
            if ($fields['duely_interval'] === '' && array_filter($fields)) {
                throw new Refused(__('A trial, a fee or a number of payments counts only beside an interval of its own', 'duely'));
            }
            Terms::parse($fields);
        } catch (Refused $refusal) {
            \WC_Admin_Meta_Boxes::add_error(esc_html("{$product->get_name()}: {$refusal->getMessage()}."));
        }
    }
}
