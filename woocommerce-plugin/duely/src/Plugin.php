<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

use Automattic\WooCommerce\Utilities\FeaturesUtil;

/** The plugin's life in WordPress, and the list of its parts. */
final class Plugin
{
    private const PARTS = [
        Account\Addresses::class,
        Account\Cancellation::class,
        Account\Roles::class,
        Account\Subscriber::class,
        Account\Tab::class,
        Admin\ConsoleLinks::class,
        Admin\Converting::class,
        Admin\ProductPanel::class,
        Admin\SettingsPage::class,
        Checkout\Cart::class,
        Checkout\Methods::class,
        Checkout\Shipping::class,
        Checkout\Stripe::class,
        Checkout\Summary::class,
        Events\Feed::class,
        Events\Webhook::class,
        Migration\BillingLock::class,
        Migration\CustomerLock::class,
        Orders\Attention::class,
        Orders\Confirmation::class,
        Orders\FixedTerms::class,
        Orders\HostedSignup::class,
        Orders\OutsideRefunds::class,
        Orders\Refund::class,
        Orders\Signup::class,
        Products\Page::class,
        Products\Seller::class,
    ];

    public static function start(): void
    {
        if (!function_exists('WC')) {
            return;
        }
        foreach (self::PARTS as $part) {
            $part::register();
        }
    }

    public static function declareCompatibility(): void
    {
        FeaturesUtil::declare_compatibility('custom_order_tables', FILE);
        FeaturesUtil::declare_compatibility('cart_checkout_blocks', FILE);
    }

    public static function activate(): void
    {
        // WordPress builds them again with the next request, which knows the Subscriptions tab.
        delete_option('rewrite_rules');
        // The one-file example that came before this plugin would sign the same orders up.
        if (function_exists('Duely\sign_up')) {
            deactivate_plugins(plugin_basename((new \ReflectionFunction('Duely\sign_up'))->getFileName()));
        }
    }

    /** Signups and cancellations that are still queued stay so. */
    public static function deactivate(): void
    {
        delete_option('rewrite_rules');
        if (function_exists('as_unschedule_all_actions')) {
            as_unschedule_all_actions(Events\Feed::JOB);
        }
    }
}
