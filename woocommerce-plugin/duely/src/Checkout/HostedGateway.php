<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Checkout;

use Duely\WooCommerce\Admin\SettingsPage;
use Duely\WooCommerce\{Api, Failure, Refused, Settings};
use Duely\WooCommerce\Orders\{FixedTerms, HostedSignup, Signup};

/** With nothing due today, the buyer saves a method on Duely's hosted page. The order waits on hold for that. */
final class HostedGateway extends \WC_Payment_Gateway
{
    public const ID = 'duely_hosted';
    public const META = '_duely_hosted_gateway';

    public function __construct()
    {
        $this->id = self::ID;
        $this->init_settings();
        $this->method_title = __('Duely', 'duely');
        $this->method_description = __('Saves a payment method for a subscription when nothing is due at checkout.', 'duely');
        $this->title = Settings::hostedGateway() === 'paypal' ? __('PayPal', 'duely') : __('Card', 'duely');
        $this->description = __('Nothing is charged today. You save your payment details on the next page.', 'duely');
    }

    /** It has no settings of its own, so WooCommerce's list of gateways reads and leads to the plugin's. */
    public function init_settings(): void
    {
        $this->enabled = $this->needs_setup() ? 'no' : 'yes';
        $this->settings = ['enabled' => $this->enabled];
    }

    public function update_option($key, $value = ''): bool
    {
        return [$key, $value] === ['enabled', 'no'] && update_option('duely_hosted_gateway', 'none');
    }

    public function needs_setup(): bool
    {
        return Settings::hostedGateway() === 'none';
    }

    public function get_settings_url(): string
    {
        return SettingsPage::url();
    }

    public function process_payment($order_id): array
    {
        $order = wc_get_order($order_id);
        // Which methods are offered depends on the request's address, and the buyer writes that.
        if ((float) $order->get_total() > 0 || !FixedTerms::schedules($order)) {
            throw new Refused(__('This order needs another payment method.', 'duely'));
        }
        $order->update_meta_data(self::META, Settings::hostedGateway());
        $order->update_status('on-hold', __('Waiting for the customer to save a payment method.', 'duely'));
        WC()->cart?->empty_cart();
        Signup::attempt($order->get_id(), Api::patient());
        try {
            $first = current(FixedTerms::started(wc_get_order($order_id)));
            $page = $first ? HostedSignup::paymentUrl($first) : null;
        } catch (Failure) {
            $page = null;
        }
        return ['result' => 'success', 'redirect' => $page ?? $this->get_return_url($order)];
    }
}
