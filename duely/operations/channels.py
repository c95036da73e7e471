"""Every channel that the relay serves."""

from duely.operations import (
    gateway_news,
    mail,
    refunds,
    setup_pages,
    shop_news,
    shop_orders,
    webhooks,
)
from duely.operations.sweep import WAKE_UPS

CHANNELS = [
    WAKE_UPS,
    *gateway_news.CHANNELS,
    *mail.CHANNELS,
    *refunds.CHANNELS,
    *setup_pages.CHANNELS,
    *shop_news.CHANNELS,
    *shop_orders.CHANNELS,
    *webhooks.CHANNELS,
]
