"""Every channel that the relay serves."""

from duely.operations import (
    allowances,
    gateway_news,
    mail,
    refunds,
    setup_pages,
    shop_orders,
    webhook_delivery,
)
from duely.operations.relay import Channel
from duely.operations.sweep import WAKE_UPS
from duely.settings import Settings


def channels(settings: Settings) -> list[Channel]:
    return [
        WAKE_UPS,
        allowances.WAKE_UPS,
        *gateway_news.CHANNELS,
        *mail.CHANNELS,
        *refunds.CHANNELS,
        *setup_pages.CHANNELS,
        *shop_orders.CHANNELS,
        *webhook_delivery.channels(settings),
    ]
