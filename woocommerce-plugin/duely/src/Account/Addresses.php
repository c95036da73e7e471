<?php

declare(strict_types=1);

namespace Duely\WooCommerce\Account;

use Duely\WooCommerce\{Api, Jobs, Refused, Unavailable, Words};

/** An address that a customer changes in My account reaches their subscriptions, and one changed in the portal comes back. */
final class Addresses
{
    private const JOB = 'duely_send_address';
    private const SAVED_AT = '_duely_address_saved_at_';
    private const FIELDS = [
        'company' => 'company',
        'line1' => 'address_1',
        'line2' => 'address_2',
        'city' => 'city',
        'region' => 'state',
        'postcode' => 'postcode',
        'country' => 'country',
        'phone' => 'phone',
    ];

    public static function register(): void
    {
        add_action('woocommerce_after_edit_address_form_billing', self::offerToLeave(...));
        add_action('woocommerce_after_edit_address_form_shipping', self::offerToLeave(...));
        add_action('woocommerce_customer_save_address', self::whenSaved(...), 10, 2);
        add_action('woocommerce_save_account_details', fn (int $user) => self::send([$user, 'email'], 0));
        add_action(self::JOB, self::send(...), 10, 2);
        add_action('duely_subscription_event', self::takeFromPortal(...));
    }

    public static function forDuely(array $address): ?array
    {
        $fields = ['name' => "{$address['first_name']} {$address['last_name']}"]
            + array_map(fn (string $field) => (string) ($address[$field] ?? ''), self::FIELDS);
        return $address['country'] ? array_diff(array_map(Words::line(...), $fields), ['']) : null;
    }

    /** A gift goes to another address than the account's. */
    private static function offerToLeave(): void
    {
        if (Subscriber::of(get_current_user_id())?->open()) {
            woocommerce_form_field('duely_leave_subscriptions', [
                'type' => 'checkbox',
                'class' => ['form-row-wide'],
                'label' => __('Leave the address of my subscriptions as it is', 'duely'),
            ]);
        }
    }

    /** WooCommerce has checked the form's nonce. */
    private static function whenSaved(int $user, string $kind): void
    {
        update_user_option($user, self::SAVED_AT . $kind, time());
        if (empty($_POST['duely_leave_subscriptions'])) {
            self::send([$user, $kind], 0);
        }
    }

    /** Sends the address as it is now, so a late try cannot undo a later change. */
    private static function send(array $about, int $try): void
    {
        [$user, $kind] = $about;
        $api = $try ? Api::patient() : Api::quick();
        try {
            foreach (Subscriber::of($user)?->open() ?? [] as $id) {
                $subscription = $api->subscription($id);
                $isOpen = $subscription && !$subscription['ended_at'];
                if ($isOpen && $fields = self::changes(new \WC_Customer($user), $kind, $subscription)) {
                    $api->command($id, 'update', $fields + TaxRates::at($fields + $subscription, $subscription));
                }
            }
        } catch (Unavailable) {
            Jobs::retry(self::JOB, $about, $try);
        } catch (Refused $refusal) {
            wc_get_logger()->error("Address of customer $user: {$refusal->getMessage()}", ['source' => 'duely']);
        }
    }

    private static function changes(\WC_Customer $customer, string $kind, array $subscription): array
    {
        $billing = self::forDuely($customer->get_billing());
        $shipping = self::forDuely($customer->get_shipping());
        $email = array_diff(['email' => $customer->get_billing_email()], [$subscription['customer']['email']]);
        return array_filter(match ($kind) {
            'email' => $email,
            'billing' => $email + ['billing_address' => $billing, 'name' => $billing['name'] ?? null],
            'shipping' => ['shipping_address' => $subscription['shipping_address'] ? $shipping : null],
        });
    }

    private static function takeFromPortal(array $event): void
    {
        ['actor' => $actor, 'details' => $details, 'subscription' => $summary] = $event['data'];
        $subscriber = Subscriber::of($summary['customer']['id']);
        foreach ($actor === 'customer' && $subscriber?->holds($summary) ? ['billing', 'shipping'] : [] as $kind) {
            $isNews = strtotime($event['timestamp']) >= (int) get_user_option(self::SAVED_AT . $kind, $subscriber->user->ID);
            if ($isNews && in_array("{$kind}_address", $details['fields'] ?? [], true)) {
                self::copy(Api::patient()->subscription($summary['id']), $kind, new \WC_Customer($subscriber->user->ID));
                update_user_option($subscriber->user->ID, self::SAVED_AT . $kind, strtotime($event['timestamp']));
            }
        }
    }

    private static function copy(array $subscription, string $kind, \WC_Customer $customer): void
    {
        if ($subscription['ended_at'] || !$address = $subscription["{$kind}_address"]) {
            return;
        }
        $before = $subscription;
        $before["{$kind}_address"] = self::forDuely($kind === 'billing' ? $customer->get_billing() : $customer->get_shipping());
        if ($rates = TaxRates::at($subscription, $before)) {
            Api::patient()->command($subscription['id'], 'update', $rates);
        }
        foreach (self::FIELDS as $theirs => $ours) {
            $customer->{"set_{$kind}_$ours"}($address[$theirs] ?? '');
        }
        $customer->save();
    }
}
