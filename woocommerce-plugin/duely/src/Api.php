<?php

declare(strict_types=1);

namespace Duely\WooCommerce;

/** Duely's JSON API. Each call throws a Failure unless it was carried out. */
final class Api
{
    public const GATEWAYS = [
        'stripe' => 'Stripe',
        'adyen' => 'Adyen',
        'authorizenet' => 'Authorize.Net',
        'braintree' => 'Braintree',
        'cybersource' => 'CyberSource',
        'mollie' => 'Mollie',
        'paypal' => 'PayPal',
        'http' => 'HTTP',
    ];

    private const SILENT = 'duely_silent';

    private function __construct(private readonly int $timeout, private readonly bool $givesWay)
    {
    }

    /** For what a page can do without. Once Duely has not answered, no page waits for half a minute. */
    public static function quick(): self
    {
        return new self(3, true);
    }

    /** For jobs, and for what somebody has asked for with a click. */
    public static function patient(): self
    {
        return new self(20, false);
    }

    public function get(string $path): array
    {
        return $this->send('GET', $path, null, []);
    }

    public function post(string $path, array $body = []): array
    {
        return $this->send('POST', $path, $body, []);
    }

    public function subscription(string $id): ?array
    {
        try {
            return $this->get('/subscriptions/' . rawurlencode($id));
        } catch (Refused $refusal) {
            return $refusal->reason === 'not_found' ? null : throw $refusal;
        }
    }

    /** Duely holds what is asked `byCustomer` to the merchant's `customer_commands`. */
    public function command(string $id, string $command, array $fields = [], ?string $key = null, bool $byCustomer = false): array
    {
        $path = '/subscriptions/' . rawurlencode($id) . "/$command";
        $headers = array_filter(['Idempotency-Key' => $key, 'Duely-Actor' => $byCustomer ? 'customer' : null]);
        return $this->send('POST', $path, $fields, $headers);
    }

    private function send(string $method, string $path, ?array $body, array $headers): array
    {
        if (!Settings::isComplete()) {
            throw new Unavailable(__('Duely’s address and key are not set', 'duely'));
        }
        if ($this->givesWay && $silence = get_transient(self::SILENT)) {
            throw new Unavailable($silence);
        }
        $response = wp_remote_request(Settings::url() . "/v1$path", [
            'method' => $method,
            'headers' => $headers + ['Authorization' => 'Bearer ' . Settings::key(), 'Content-Type' => 'application/json'],
            'body' => $body === null ? null : wp_json_encode((object) $body),
            'timeout' => $this->timeout,
            'redirection' => 0,
        ]);
        if (is_wp_error($response)) {
            set_transient(self::SILENT, $response->get_error_message(), 30);
            throw new Unavailable($response->get_error_message());
        }
        delete_transient(self::SILENT);
        return self::read((int) wp_remote_retrieve_response_code($response), wp_remote_retrieve_body($response));
    }

    private static function read(int $status, string $body): array
    {
        $answer = json_decode($body, true);
        if ($status < 300 && is_array($answer)) {
            return $answer;
        }
        if (!isset($answer['error']['code'], $answer['error']['message'])) {
            /* translators: %d: an HTTP status */
            throw new Unavailable(sprintf(__('The answer was not Duely’s (HTTP %d)', 'duely'), $status));
        }
        ['code' => $code, 'message' => $message] = $answer['error'];
        // A wrong or read-only key can be mended, and the same request then succeeds.
        throw in_array($status, [400, 402, 404, 409], true) ? new Refused($message, $code) : new Unavailable($message);
    }
}
