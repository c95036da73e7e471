<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Orders;

/** Shares an amount out so that no cent is made or lost. */
final class Shares
{
    /**
     * @param array<string, int|float> $weights
     * @return array<string, int> in minor units, as `whole` is
     */
    public static function of(int $whole, array $weights): array
    {
        $all = array_sum($weights);
        [$shares, $soFar] = [[], 0];
        foreach ($weights as $name => $weight) {
            $soFar += $weight;
            $shares[$name] = $all > 0 ? (int) round($whole * $soFar / $all) - array_sum($shares) : 0;
        }
        return $shares;
    }
}
