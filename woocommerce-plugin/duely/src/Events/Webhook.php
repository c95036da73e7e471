<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Events;

use Duely\WooCommerce\{Failure, Settings};

/** Duely's events, as they happen. */
final class Webhook
{
    public const LAST_HEARD = 'duely_webhook_heard_at';

    public static function register(): void
    {
        add_action('rest_api_init', fn () => register_rest_route('duely/v1', '/events', [
            'methods' => 'POST',
            'permission_callback' => self::isSigned(...),
            'callback' => self::receive(...),
        ]));
    }

    public static function url(): string
    {
        return rest_url('duely/v1/events');
    }

    private static function isSigned(\WP_REST_Request $request): bool
    {
        return Signature::isValid(
            Settings::webhookSecret(),
            (string) $request->get_header('webhook-id'),
            (string) $request->get_header('webhook-timestamp'),
            $request->get_body(),
            (string) $request->get_header('webhook-signature'),
        );
    }

    private static function receive(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        try {
            News::take([$request->get_json_params()]);
        } catch (Failure $failure) {
            return new \WP_Error('duely_unavailable', $failure->getMessage(), ['status' => 503]);
        }
        update_option(self::LAST_HEARD, time(), false);
        return new \WP_REST_Response(null, 204);
    }
}
