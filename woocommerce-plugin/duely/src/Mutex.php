<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** A lock in the database, which a request that dies gives up by itself. */
final class Mutex
{
    /** Gives the work the order as it now stands, since another request may have changed it. */
    public static function onOrder(int $id, int $seconds, callable $work): mixed
    {
        return self::holding("order/$id", $seconds, function () use ($id, $work): mixed {
            wp_cache_supports('flush_runtime') && wp_cache_flush_runtime();
            $order = wc_get_order($id);
            return $order ? $work($order) : null;
        });
    }

    /** @throws Unavailable if another request still holds it after `seconds` */
    public static function holding(string $name, int $seconds, callable $work): mixed
    {
        global $wpdb;
        // The names are shared by all sites on one database server.
        $lock = 'duely_' . md5("$wpdb->dbname/$wpdb->prefix/$name");
        if ($wpdb->get_var($wpdb->prepare('SELECT GET_LOCK(%s, %d)', $lock, $seconds)) === '0') {
            throw new Unavailable(__('Another request is doing the same', 'duely'));
        }
        try {
            return $work();
        } finally {
            $wpdb->query($wpdb->prepare('SELECT RELEASE_LOCK(%s)', $lock));
        }
    }
}
