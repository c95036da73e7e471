<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Events;

/** A webhook's signature, as the Standard Webhooks specification has it. */
final class Signature
{
    private const TOLERANCE_SECONDS = 300;

    /** `header` holds two signatures while a secret is being rotated. */
    public static function isValid(string $secret, string $id, string $timestamp, string $body, string $header): bool
    {
        $key = base64_decode(preg_replace('/^whsec_/', '', $secret), true);
        if (!$key || abs(time() - (int) $timestamp) > self::TOLERANCE_SECONDS) {
            return false;
        }
        $expected = 'v1,' . base64_encode(hash_hmac('sha256', "$id.$timestamp.$body", $key, true));
        return (bool) array_filter(explode(' ', $header), fn (string $given) => hash_equals($expected, $given));
    }
}
