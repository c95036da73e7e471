<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

/** The signup fees of one schedule's items. Duely has one such line, so it is taxed like the first product that has a fee. */
final class SignupFee
{
    /** Starts the ID of the fee in the cart, which ends in its schedule. */
    public const ID = 'duely-signup-fee/';

    private function __construct(private readonly \WC_Product $product, private readonly float $amount)
    {
    }

    public static function of(array $items): ?self
    {
        $items = array_filter($items, fn (array $item) => Cart::terms($item)->signupFee > 0);
        $amounts = array_map(fn (array $item) => Cart::terms($item)->signupFee * $item['quantity'], $items);
        return $items ? new self(reset($items)['data'], array_sum($amounts)) : null;
    }

    public function line(): array
    {
        return ['name' => __('Signup fee', 'duely')] + Recurring::priced($this->product, $this->amount);
    }

    /** WooCommerce takes a fee without tax, whatever its prices include. */
    public function inCart(string $schedule): array
    {
        return [
            'id' => self::ID . $schedule,
            'name' => __('Signup fee', 'duely'),
            'amount' => wc_get_price_excluding_tax($this->product, ['price' => $this->amount]),
            'taxable' => $this->product->is_taxable(),
            'tax_class' => $this->product->get_tax_class(),
        ];
    }
}
