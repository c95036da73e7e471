<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Admin;

use Duely\WooCommerce\{Api, Settings};
use Duely\WooCommerce\Events\{Feed, Webhook};

use const Duely\WooCommerce\FILE;

/** WooCommerce > Settings > Duely. WooCommerce checks who opens and saves it. */
final class SettingsPage
{
    private const SECRETS = ['duely_key', 'duely_webhook_secret'];
    private const STAFF_RIGHTS = ['edit_others_posts', 'edit_users', 'manage_options', 'manage_woocommerce'];

    public static function register(): void
    {
        add_filter('woocommerce_settings_tabs_array', fn (array $tabs) => $tabs + ['duely' => __('Duely', 'duely')], 50);
        add_action('woocommerce_settings_duely', self::show(...));
        add_action('woocommerce_update_options_duely', self::save(...));
        add_action('admin_notices', self::remind(...));
        add_filter('plugin_action_links_' . plugin_basename(FILE), fn (array $links) => [self::link(__('Settings', 'duely')), ...$links]);
    }

    public static function url(): string
    {
        return admin_url('admin.php?page=wc-settings&tab=duely');
    }

    private static function show(): void
    {
        woocommerce_admin_fields(self::fields());
        printf('<h2>%s</h2><ul class="duely-connection">', esc_html__('Connection test', 'duely'));
        foreach (ConnectionTest::run() as [$isGood, $text]) {
            [$icon, $colour] = $isGood ? ['yes-alt', '#008a20'] : ['warning', '#d63638'];
            printf('<li><span class="dashicons dashicons-%s" style="color: %s"></span> ', $icon, $colour);
            echo esc_html($text), '</li>';
        }
        printf('</ul><p><a class="button" href="%s">%s</a></p>', esc_url(self::url()), esc_html__('Test again', 'duely'));
    }

    /** A secret is never sent back to the browser, so an empty field keeps it. */
    private static function save(): void
    {
        // The key goes wherever the address says, so a shop manager could fetch it.
        $isKept = fn (string $name) => Settings::isConstant($name)
            || ($name === 'duely_url' && !current_user_can('manage_options'))
            || (in_array($name, self::SECRETS, true) && empty($_POST[$name]));
        woocommerce_update_options(array_filter(self::fields(), fn (array $field) => !$isKept($field['id'])));
        Feed::rewind();
    }

    private static function remind(): void
    {
        if (!Settings::isComplete() && current_user_can('manage_woocommerce') && ($_GET['tab'] ?? '') !== 'duely') {
            $text = esc_html__('Subscriptions cannot be bought until Duely is connected.', 'duely');
            wp_admin_notice("$text " . self::link(__('Connect it', 'duely')), ['type' => 'warning']);
        }
    }

    private static function link(string $text): string
    {
        return sprintf('<a href="%s">%s</a>', esc_url(self::url()), esc_html($text));
    }

    private static function fields(): array
    {
        $gateways = ['none' => __('None: offer only manual payment', 'duely')] + Api::GATEWAYS;
        $roles = self::roles();
        /* translators: %s: an address */
        $secretHelp = sprintf(__('From “duely webhooks secret”. Give Duely the same, for the endpoint %s', 'duely'), Webhook::url());
        return [
            ['id' => 'duely_options', 'type' => 'title', 'title' => __('Duely', 'duely')],
            self::text('duely_url', __('Address', 'duely'), __('Such as https://billing.example.com. Only an administrator can change it.', 'duely'), Settings::url()),
            self::text('duely_key', __('API key', 'duely'), __('From “duely keys create shop”', 'duely'), Settings::key()),
            self::text('duely_webhook_secret', __('Webhook secret', 'duely'), $secretHelp, Settings::webhookSecret()),
            self::text('duely_public_url', __('Address for staff', 'duely'), __('Only if browsers reach Duely at another address', 'duely'), Settings::publicUrl()),
            self::choice('duely_hosted_gateway', __('Gateway when nothing is due', 'duely'), $gateways, Settings::hostedGateway())
                + ['desc' => esc_html__('For a free trial, the buyer saves a method on this gateway’s page.', 'duely')],
            self::choice('duely_active_role', __('Role while subscribed', 'duely'), $roles, Settings::activeRole()),
            self::choice('duely_inactive_role', __('Role otherwise', 'duely'), $roles, Settings::inactiveRole()),
            ['id' => 'duely_options', 'type' => 'sectionend'],
        ];
    }

    /** A subscription must not be a way to buy the rights of staff. */
    private static function roles(): array
    {
        $roles = array_filter(
            wp_roles()->roles,
            fn (array $role) => !array_intersect(array_keys(array_filter($role['capabilities'])), self::STAFF_RIGHTS),
        );
        return array_map(fn (array $role) => translate_user_role($role['name']), $roles);
    }

    private static function text(string $name, string $title, string $help, string $value): array
    {
        $isSecret = in_array($name, self::SECRETS, true);
        return self::field($name, $title, $isSecret ? '' : $value) + [
            'type' => $isSecret ? 'password' : 'url',
            'placeholder' => $isSecret && $value ? __('Set. Leave empty to keep it.', 'duely') : '',
            'desc' => esc_html($help),
        ];
    }

    private static function choice(string $name, string $title, array $options, string $value): array
    {
        return self::field($name, $title, $value) + ['type' => 'select', 'options' => $options, 'default' => $value];
    }

    private static function field(string $name, string $title, string $value): array
    {
        $field = ['id' => $name, 'title' => $title, 'value' => $value, 'custom_attributes' => ['autocomplete' => 'new-password']];
        /* translators: %s: the name of a constant */
        $fixed = ['desc' => esc_html(sprintf(__('Set by %s in wp-config.php', 'duely'), strtoupper($name))), 'custom_attributes' => ['disabled' => 'disabled']];
        return Settings::isConstant($name) ? $fixed + $field : $field;
    }
}
