<?php
/**
 * Plugin Name: Duely subscriptions
 * Description: Signs a customer up with Duely once checkout is paid, and links to the portal.
 * Requires PHP: 8.1
 * Requires Plugins: woocommerce
 *
 * Define DUELY_URL and DUELY_KEY in wp-config.php. A product renews if it has the custom field
 * duely_interval, such as "1 month".
 */

declare(strict_types=1);

namespace Duely;

const MANUAL_METHODS = ['bacs', 'cheque', 'cod'];
const TRIES = 12;

// Checkout: a subscriber needs an account, and a card that can be charged again.
add_filter('woocommerce_checkout_registration_enabled', fn ($on) => $on || cart_renews());
add_filter('woocommerce_checkout_registration_required', fn ($on) => $on || cart_renews());
add_filter('wc_stripe_force_save_payment_method', fn ($on) => $on || cart_renews());

// The signup runs in the background, so that checkout never waits for Duely.
add_action('woocommerce_order_status_processing', queue_signup(...));
add_action('woocommerce_order_status_completed', queue_signup(...));
add_action('duely_sign_up', sign_up(...), 10, 2);

add_action('woocommerce_account_dashboard', list_subscriptions(...));
add_action('admin_post_duely_portal', open_portal(...));

function interval_of(int $product_id): string
{
    return (string) get_post_meta($product_id, 'duely_interval', true);
}

function cart_renews(): bool
{
    $cart = WC()->cart?->get_cart() ?? [];
    return (bool) array_filter($cart, fn ($line) => interval_of($line['product_id']));
}

/** The order's lines that renew, by their IDs. */
function renewing_items($order): array
{
    // Duely's renewal orders hold the same products, and must not start subscriptions of their own.
    if (!in_array($order->get_created_via(), ['checkout', 'store-api'], true)) {
        return [];
    }
    return array_filter($order->get_items(), fn ($item) => interval_of($item->get_product_id()));
}

function queue_signup(int $order_id): void
{
    if (renewing_items(wc_get_order($order_id))) {
        as_enqueue_async_action('duely_sign_up', [$order_id, 1]);
    }
}

function sign_up(int $order_id, int $try): void
{
    $order = wc_get_order($order_id);
    foreach (renewing_items($order) as $item_id => $item) {
        if ($item->get_meta('_duely_subscription')) {
            continue;
        }
        // The ID comes from the order, so a repeat after a lost answer starts nothing new.
        $id = "wc_{$order_id}_$item_id";
        try {
            request('POST', '/subscriptions', ['id' => $id] + signup($order, $item));
        } catch (\RuntimeException $error) {
            $again = $error instanceof Unavailable && $try < TRIES;
            $then = $again ? 'It will be tried again.' : 'It will not renew.';
            $order->add_order_note(esc_html("Duely did not take $id: {$error->getMessage()}. $then"));
            if ($again) {
                as_schedule_single_action(time() + 30 * 2 ** $try, 'duely_sign_up', [$order_id, $try + 1]);
                return;
            }
            continue;
        }
        $item->update_meta_data('_duely_subscription', $id);
        $item->save();
        $order->add_order_note("Duely subscription $id has started.");
    }
}

function signup($order, $item): array
{
    $billing = address($order->get_address('billing'));
    $shipping = address($order->get_address('shipping'));
    $ships = $shipping && $item->get_product()?->needs_shipping();
    // Shipping renews only where all of it was for this line.
    $postage = count($order->get_items()) === 1 ? current($order->get_items('shipping')) : false;
    return array_filter([
        'customer' => array_filter([
            // Duely gives renewal orders to the account with this ID.
            'id' => (string) ($order->get_customer_id() ?: "guest_{$order->get_id()}"),
            'email' => $order->get_billing_email(),
            'name' => $billing['name'] ?? null,
        ]),
        'currency' => $order->get_currency(),
        'interval' => interval_of($item->get_product_id()),
        'timezone' => str_contains(wp_timezone_string(), '/') ? wp_timezone_string() : 'UTC',
        // Cash on delivery has no date of payment yet.
        'start_at' => ($order->get_date_paid() ?? $order->get_date_created())->format(DATE_ATOM),
        // Checkout has taken the first payment. "charge" would take it again.
        'first_cycle' => 'paid',
        'payment_method' => payment_method($order),
        'lines' => [[
            'product_id' => (string) ($item->get_variation_id() ?: $item->get_product_id()),
            'quantity' => $item->get_quantity(),
            'ships' => $ships,
            // The subtotal is before coupons, which so apply to the first order only.
        ] + line($order, $item, (float) $item->get_subtotal(), (float) $item->get_subtotal_tax())],
        'shipping' => $postage
            ? line($order, $postage, (float) $postage->get_total(), (float) $postage->get_total_tax())
            : null,
        'billing_address' => $billing,
        'shipping_address' => $ships ? $shipping : null,
    ]);
}

function line($order, $item, float $net, float $tax): array
{
    $inclusive = $order->get_prices_include_tax();
    $price = ($net + ($inclusive ? $tax : 0)) / $item->get_quantity();
    $amounts = $item->get_taxes()['total'];
    $rates = array_filter($order->get_taxes(), fn ($rate) => ($amounts[$rate->get_rate_id()] ?? '') !== '');
    return [
        'name' => $item->get_name(),
        'unit_price' => number_format($price, wc_get_price_decimals(), '.', ''),
        'tax_rate' => (string) array_sum(array_map(fn ($rate) => $rate->get_rate_percent(), $rates)),
        'tax_inclusive' => $inclusive,
    ];
}

function payment_method($order): array
{
    $method = $order->get_payment_method();
    if (in_array($method, MANUAL_METHODS, true)) {
        return ['gateway' => 'manual'];
    }
    if ($method !== 'stripe') {
        throw new \RuntimeException("add the payment method $method to Duely\\payment_method()");
    }
    return array_filter([
        'gateway' => 'stripe',
        'customer' => $order->get_meta('_stripe_customer_id'),
        'token' => $order->get_meta('_stripe_source_id'),
    ]);
}

function address(array $theirs): ?array
{
    return empty($theirs['country']) ? null : array_filter([
        'name' => trim("{$theirs['first_name']} {$theirs['last_name']}"),
        'company' => $theirs['company'],
        'line1' => $theirs['address_1'],
        'line2' => $theirs['address_2'],
        'city' => $theirs['city'],
        'region' => $theirs['state'],
        'postcode' => $theirs['postcode'],
        'country' => $theirs['country'],
        'phone' => $theirs['phone'],
    ]);
}

/** The signed-in customer's subscriptions, by their IDs. */
function own_subscriptions(): array
{
    $page = request('GET', '/subscriptions?limit=500&customer=' . get_current_user_id());
    return array_column($page['data'], null, 'id');
}

function list_subscriptions(): void
{
    try {
        $subscriptions = own_subscriptions();
    } catch (\RuntimeException) {
        echo '<p>Your subscriptions cannot be shown just now.</p>';
        return;
    }
    foreach ($subscriptions as $id => $subscription) {
        $url = admin_url('admin-post.php?action=duely_portal&id=' . rawurlencode((string) $id));
        printf(
            '<p><a href="%s">Manage subscription %s</a> (%s)</p>',
            esc_url(wp_nonce_url($url, 'duely_portal')),
            esc_html($id),
            esc_html(str_replace('_', ' ', $subscription['status'])),
        );
    }
}

/** A portal link is short-lived and lets its holder act as the customer, so it is made on a click. */
function open_portal(): void
{
    check_admin_referer('duely_portal');
    $id = sanitize_text_field(wp_unslash($_GET['id'] ?? ''));
    try {
        if (!isset(own_subscriptions()[$id])) {
            wp_die('This is not one of your subscriptions.', '', ['response' => 403]);
        }
        wp_redirect(request('POST', "/subscriptions/$id/portal-link")['url']);
    } catch (\RuntimeException) {
        wp_die('Your subscription cannot be opened just now.', '', ['response' => 503]);
    }
    exit;
}

/** Worth trying again as it is. */
final class Unavailable extends \RuntimeException
{
}

function request(string $method, string $path, ?array $body = null): array
{
    $response = wp_remote_request(DUELY_URL . "/v1$path", [
        'method' => $method,
        'headers' => ['Authorization' => 'Bearer ' . DUELY_KEY, 'Content-Type' => 'application/json'],
        'body' => $body ? json_encode($body, JSON_THROW_ON_ERROR) : null,
        'timeout' => $method === 'GET' ? 5 : 45,
    ]);
    if (is_wp_error($response)) {
        throw new Unavailable($response->get_error_message());
    }
    $status = wp_remote_retrieve_response_code($response);
    $answer = json_decode(wp_remote_retrieve_body($response), true);
    if ($status < 300 && is_array($answer)) {
        return $answer;
    }
    $message = $answer['error']['message'] ?? "HTTP $status";
    throw in_array($status, [400, 409], true) ? new \RuntimeException($message) : new Unavailable($message);
}
