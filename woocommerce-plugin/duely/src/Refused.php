<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** A definite no. `reason` is the API's error code, where the refusal is Duely's. */
final class Refused extends Failure
{
    public function __construct(string $message, public readonly string $reason = '')
    {
        parent::__construct($message);
    }
}
