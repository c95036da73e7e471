<?php
// Signs a customer up from PHP 8, with no library or extension.
//
//   export DUELY_KEY=$(duely keys create shop)
//   php examples/signup.php [ID] [TOKEN]
//
// With no token, the customer pays on the gateway's hosted page. In the sandbox, pm_card_visa pays
// and pm_card_visa_chargeDeclinedInsufficientFunds is declined.

declare(strict_types=1);

/** Gives the status and the answer. Throws on every error but a decline (402). */
function duely_post(string $path, array $body = []): array
{
    $url = getenv('DUELY_URL') ?: 'http://127.0.0.1:8400';
    $stream = fopen("$url/v1$path", 'r', context: stream_context_create(['http' => [
        'method' => 'POST',
        'header' => ['Authorization: Bearer ' . getenv('DUELY_KEY'), 'Content-Type: application/json'],
        'content' => json_encode((object) $body, JSON_THROW_ON_ERROR),
        'ignore_errors' => true,
        'timeout' => 45,
    ]])) ?: throw new RuntimeException("Duely does not answer at $url");

    $status = (int) explode(' ', stream_get_meta_data($stream)['wrapper_data'][0])[1];
    $answer = json_decode(stream_get_contents($stream), true, flags: JSON_THROW_ON_ERROR);
    if ($status >= 400 && $status !== 402) {
        throw new RuntimeException("{$answer['error']['code']}: {$answer['error']['message']}");
    }
    return [$status, $answer];
}

$id = $argv[1] ?? 'sub_php';
$saved_card = isset($argv[2]) ? ['customer' => 'cus_123', 'token' => $argv[2]] : [];

// Safe to repeat: the same signup under the same ID charges once.
[$status, $subscription] = duely_post('/subscriptions', [
    'id' => $id,
    'customer' => ['id' => 'ada', 'email' => 'ada@example.com', 'name' => 'Ada'],
    'currency' => 'EUR',
    'interval' => '1 month',
    'lines' => [['name' => 'Membership', 'unit_price' => '19.99', 'quantity' => 2]],
    'payment_method' => ['gateway' => 'stripe'] + $saved_card,
    'first_cycle' => 'charge',
]);

if ($status === 402) {
    [, $link] = duely_post("/subscriptions/$id/recovery-link");
    echo "{$subscription['error']['message']}. Send the customer to {$link['url']}\n";
    exit(1);
}
if ($subscription['payment_url']) {
    echo "Send the customer to {$subscription['payment_url']}\n";
} elseif ($status === 202) {
    echo "The charge is still under way. A webhook will tell how it ends.\n";
} else {
    [, $link] = duely_post("/subscriptions/$id/portal-link");
    echo "$id is {$subscription['status']}, paid through {$subscription['paid_through']}.\n";
    echo "The customer manages it at {$link['url']}\n";
}
