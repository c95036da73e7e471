"""Every channel that the relay serves."""

from duely.operations.credits import allowances
from duely.operations.notifications import mail, webhook_delivery
from duely.operations.outbox.relay import Channel
from duely.operations.outbox.wake_ups import WAKE_UPS
from duely.operations.payments import gateway_webhooks, setup_pages
from duely.operations.payments.send_refund import REFUNDS
from duely.operations.shop import shop_orders
from duely.settings import Settings


def channels(settings: Settings) -> list[Channel]:
    return [
        WAKE_UPS,
        allowances.WAKE_UPS,
        *gateway_webhooks.CHANNELS,
        *mail.CHANNELS,
        REFUNDS,
        *setup_pages.CHANNELS,
        *shop_orders.CHANNELS,
        *webhook_delivery.channels(settings),
    ]
