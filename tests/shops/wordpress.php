<?php
// Just enough of WordPress and WooCommerce to run the example plugin. Reads a scene as JSON, fires
// its hooks, and prints what the plugin did. Its HTTP requests are real.

$scene = json_decode(stream_get_contents(STDIN), true);
define('DUELY_URL', $scene['url']);
define('DUELY_KEY', $scene['key']);
$_GET = $scene['query'] ?? [];
$hooks = $queue = [];
$did = ['notes' => [], 'later' => []];

/** Answers get_x() with its field x. */
class Record
{
    public function __construct(private array $fields) {}
    public function __call($name, $arguments) { return $this->fields[substr($name, 4)]; }
    public function get_meta($key) { return $this->fields['meta'][$key] ?? ''; }
    public function update_meta_data($key, $value) { $this->fields['meta'][$key] = $value; }
    public function save() {}
    public function get_product() { return $this; }
    public function needs_shipping() { return true; }
    public function get_address($kind) { return $this->fields[$kind]; }
    public function get_date_paid() { return new DateTime($this->fields['date_paid']); }
    public function get_items($kind = 'line_item') { return $this->fields["{$kind}s"]; }
    public function add_order_note($note) { $GLOBALS['did']['notes'][] = $note; }
}

$fields = $scene['order'];
foreach (['line_items', 'shippings', 'taxes'] as $kind) {
    $fields[$kind] = array_map(fn ($row) => new Record($row), $fields[$kind]);
}
$order = new Record($fields);

function add_action($hook, $callback) { $GLOBALS['hooks'][$hook] = $callback; }
function add_filter($hook, $callback) { add_action($hook, $callback); }
function as_enqueue_async_action($hook, $arguments) { $GLOBALS['queue'][] = [$hook, ...$arguments]; }
function as_schedule_single_action($at, $hook, $arguments) { $GLOBALS['did']['later'][] = [$hook, ...$arguments]; }
function wc_get_order($id) { return $GLOBALS['order']; }
function get_post_meta($id, $key) { return $GLOBALS['scene']['products'][$id][$key] ?? ''; }
function get_current_user_id() { return $GLOBALS['scene']['user']; }
function wc_get_price_decimals() { return 2; }
function wp_timezone_string() { return 'America/Los_Angeles'; }
function admin_url($path) { return "https://shop.example/wp-admin/$path"; }
function wp_nonce_url($url) { return "$url&_wpnonce=good"; }
function check_admin_referer() { ($_GET['_wpnonce'] ?? '') === 'good' || wp_die('Expired', '', ['response' => 403]); }
function esc_html($text) { return htmlspecialchars($text); }
function esc_url($url) { return htmlspecialchars($url); }
function sanitize_text_field($text) { return $text; }
function wp_unslash($text) { return $text; }
function wp_redirect($url) { $GLOBALS['did']['redirect'] = $url; }
function wp_die($message, $title, $options) { $GLOBALS['did']['died'] = $options['response']; exit; }
function is_wp_error($response) { return $response instanceof Record; }
function wp_remote_retrieve_response_code($response) { return $response['status']; }
function wp_remote_retrieve_body($response) { return $response['body']; }

function wp_remote_request($url, $options)
{
    $headers = array_map(fn ($name) => "$name: {$options['headers'][$name]}", array_keys($options['headers']));
    $http = ['method' => $options['method'], 'header' => $headers, 'content' => $options['body'] ?? ''];
    $body = @file_get_contents($url, context: stream_context_create(['http' => $http + ['ignore_errors' => true]]));
    return $body === false
        ? new Record(['error_message' => 'Connection refused'])
        : ['status' => (int) explode(' ', $http_response_header[0])[1], 'body' => $body];
}

ob_start();
register_shutdown_function(fn () => print(json_encode($GLOBALS['did'] + ['page' => ob_get_clean()])));
require __DIR__ . '/../../examples/woocommerce/duely-subscriptions.php';
$queue = $scene['hooks'];
while ($call = array_shift($queue)) {
    $hooks[array_shift($call)](...$call);
}
