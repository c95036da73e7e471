<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Automattic\WooCommerce\Blocks\Payments\Integrations\AbstractPaymentMethodType;

use const Duely\WooCommerce\{FILE, VERSION};

/** The hosted gateway, as the checkout block needs it. */
final class HostedBlock extends AbstractPaymentMethodType
{
    protected $name = HostedGateway::ID;

    public function initialize(): void
    {
    }

    public function get_payment_method_script_handles(): array
    {
        $needs = ['wp-element', 'wc-blocks-registry', 'wc-settings'];
        wp_register_script('duely-hosted-method', plugins_url('assets/hosted-method.js', FILE), $needs, VERSION, true);
        return ['duely-hosted-method'];
    }

    public function get_payment_method_data(): array
    {
        $gateway = new HostedGateway();
        return ['title' => $gateway->title, 'description' => $gateway->description];
    }
}
