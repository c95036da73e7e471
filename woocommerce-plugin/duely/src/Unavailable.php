<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** Worth trying again as it is. It may have been carried out all the same. */
final class Unavailable extends Failure
{
}
