<?php
/**
 * Plugin Name: Duely for WooCommerce
 * Description: Sells subscriptions that your Duely installation bills, and locks those that it has taken over.
 * Version: 0.2.0
 * Requires at least: 6.7
 * Requires PHP: 8.1
 * Requires Plugins: woocommerce
 * WC requires at least: 9.9
 * WC tested up to: 11.0
 * Text Domain: duely
 * Update URI: false
 */

declare(strict_types=1);

namespace Duely\WooCommerce;

defined('ABSPATH') || exit;

const FILE = __FILE__;
const VERSION = '0.2.0';

spl_autoload_register(function (string $class): void {
    if (str_starts_with($class, __NAMESPACE__ . '\\')) {
        $path = __DIR__ . '/src' . strtr(substr($class, strlen(__NAMESPACE__)), '\\', '/') . '.php';
        is_file($path) && require $path;
    }
});

register_activation_hook(FILE, Plugin::activate(...));
register_deactivation_hook(FILE, Plugin::deactivate(...));
add_action('before_woocommerce_init', Plugin::declareCompatibility(...));
add_action('plugins_loaded', Plugin::start(...));
