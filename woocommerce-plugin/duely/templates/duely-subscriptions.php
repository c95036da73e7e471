<?php
/**
 * The Subscriptions tab of My account. A theme can replace it with woocommerce/duely-subscriptions.php.
 *
 * @var array<string, string> $statuses by subscription ID
 * @var array<string, array>  $details  what GET /v1/subscriptions/{id} gives; empty while Duely is down
 */

use Duely\WooCommerce\Account\{Subscriber, Tab};
use Duely\WooCommerce\Words;

defined('ABSPATH') || exit;

if (!$statuses) {
    wc_print_notice(esc_html__('You have no subscriptions to show.', 'duely'), 'notice');
    return;
}
if (!$details) {
    wc_print_notice(esc_html__('The details of your subscriptions cannot be shown just now.', 'duely'), 'notice');
}
$question = wp_json_encode(__('Cancel this subscription?', 'duely'));
?>
<table class="duely-subscriptions woocommerce-orders-table shop_table shop_table_responsive">
    <thead>
        <tr>
            <th><?php esc_html_e('Subscription', 'duely'); ?></th>
            <th><?php esc_html_e('Status', 'duely'); ?></th>
            <th><?php esc_html_e('Next payment', 'duely'); ?></th>
            <th><span class="screen-reader-text"><?php esc_html_e('Actions', 'duely'); ?></span></th>
        </tr>
    </thead>
    <tbody>
    <?php foreach ($statuses as $id => $status) :
        $subscription = $details[$id] ?? null;
        $isOpen = !in_array($status, Subscriber::ENDED, true);
        $endsAt = $isOpen ? $subscription['cancel_at'] ?? null : null;
        $method = $subscription['payment_method'] ?? null;
        $needsMethod = $isOpen && $method && $method['gateway'] !== 'manual' && !$method['token'];
        $next = $needsMethod ? null : $subscription['next_payment'] ?? null;
        ?>
        <tr>
            <td data-title="<?php esc_attr_e('Subscription', 'duely'); ?>">
                <?php foreach ($subscription['lines'] ?? [] as $line) : ?>
                    <?php echo esc_html($line['name'] . ($line['quantity'] > 1 ? " × {$line['quantity']}" : '')); ?><br>
                <?php endforeach; ?>
                <small><?php echo esc_html($subscription ? Words::every($subscription['interval']) : $id); ?></small>
            </td>
            <td data-title="<?php esc_attr_e('Status', 'duely'); ?>">
                <?php /* translators: %s: a date */ ?>
                <?php echo esc_html($endsAt ? sprintf(__('Ends on %s', 'duely'), Words::date($endsAt)) : Words::status($status)); ?>
            </td>
            <td data-title="<?php esc_attr_e('Next payment', 'duely'); ?>">
                <?php if ($next) : ?>
                    <?php echo esc_html(Words::money($next['total'], $subscription['currency'])); ?><br>
                    <small><?php echo esc_html(Words::date($next['at'])); ?></small>
                <?php else : ?>
                    –
                <?php endif; ?>
            </td>
            <td>
                <form method="post" action="<?php echo esc_url(Tab::url()); ?>" style="display: grid; gap: 0.4em; margin: 0">
                    <input type="hidden" name="_wpnonce" value="<?php echo esc_attr(wp_create_nonce('duely_account')); ?>">
                    <input type="hidden" name="duely_subscription" value="<?php echo esc_attr($id); ?>">
                    <button class="button wp-element-button" name="duely_action" value="manage">
                        <?php $needsMethod ? esc_html_e('Save a payment method', 'duely') : esc_html_e('Manage', 'duely'); ?>
                    </button>
                    <?php if ($isOpen && !$endsAt) : ?>
                        <button class="button wp-element-button" name="duely_action" value="cancel" onclick="return confirm(<?php echo esc_attr($question); ?>)">
                            <?php esc_html_e('Cancel', 'duely'); ?>
                        </button>
                    <?php endif; ?>
                </form>
            </td>
        </tr>
    <?php endforeach; ?>
    </tbody>
</table>
