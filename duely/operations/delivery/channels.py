"""Every channel that the relay serves."""

from duely.operations.delivery import mail, webhook_delivery
from duely.operations.delivery.relay import Channel
from duely.operations.payments import gateway_news, setup_pages
from duely.operations.payments.send_refund import REFUNDS
from duely.operations.selling import allowances
from duely.operations.shop import shop_orders
from duely.operations.upkeep.wake_ups import WAKE_UPS
from duely.settings import Settings


def channels(settings: Settings) -> list[Channel]:
    return [
        WAKE_UPS,
        allowances.WAKE_UPS,
        *gateway_news.CHANNELS,
        *mail.CHANNELS,
        REFUNDS,
        *setup_pages.CHANNELS,
        *shop_orders.CHANNELS,
        *webhook_delivery.channels(settings),
    ]
