<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** Something was not done. The message is plain text, for staff. */
abstract class Failure extends \RuntimeException
{
}
