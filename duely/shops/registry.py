"""Chooses the connector that the settings name."""

from duely.billing.errors import InvalidInput
from duely.settings import Settings
from duely.shops.magento.connector import Magento
from duely.shops.protocol import Shop
from duely.shops.woocommerce.connector import WooCommerce


class ConfiguredShop:
    """One for each process, so that its connections are reused."""

    def __init__(self, settings: Settings) -> None:
        if settings.shop.kind is None:
            raise InvalidInput("No shop is configured: set shop.kind and shop.url")
        connector = Magento if settings.shop.kind == "magento" else WooCommerce
        self.shop: Shop = connector(settings.shop)

    async def aclose(self) -> None:
        await self.shop.aclose()
