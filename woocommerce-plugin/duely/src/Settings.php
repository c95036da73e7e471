<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** A constant in wp-config.php comes before the settings page: DUELY_URL before the option duely_url. */
final class Settings
{
    public static function isComplete(): bool
    {
        return self::url() !== '' && self::key() !== '';
    }

    public static function url(): string
    {
        return rtrim(self::get('duely_url'), '/');
    }

    public static function key(): string
    {
        return self::get('duely_key');
    }

    public static function webhookSecret(): string
    {
        return self::get('duely_webhook_secret');
    }

    public static function publicUrl(): string
    {
        return rtrim(self::get('duely_public_url'), '/');
    }

    public static function consoleUrl(string $subscription): string
    {
        return (self::publicUrl() ?: self::url()) . '/console/subscriptions/' . rawurlencode($subscription);
    }

    /** The gateway on whose page a buyer saves a method when nothing is due, or "none". */
    public static function hostedGateway(): string
    {
        $hasStripe = (get_option('woocommerce_stripe_settings')['enabled'] ?? '') === 'yes';
        return self::get('duely_hosted_gateway') ?: ($hasStripe ? 'stripe' : 'none');
    }

    public static function activeRole(): string
    {
        return self::get('duely_active_role') ?: get_option('woocommerce_subscriptions_subscriber_role', 'subscriber');
    }

    public static function inactiveRole(): string
    {
        return self::get('duely_inactive_role') ?: get_option('woocommerce_subscriptions_cancelled_role', 'customer');
    }

    public static function isConstant(string $name): bool
    {
        return defined(strtoupper($name));
    }

    private static function get(string $name): string
    {
        return trim((string) (self::isConstant($name) ? constant(strtoupper($name)) : get_option($name)));
    }
}
