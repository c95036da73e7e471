"""Stand-ins for the shops that Duely writes orders to."""

from typing import Any

from starlette.routing import Route

from duely.sandbox.faults import Faults
from duely.sandbox.shops.control import ShopControl
from duely.sandbox.shops.door import Door
from duely.sandbox.shops.magento import Magento
from duely.sandbox.shops.woocommerce import WooCommerce
from duely.sandbox.world import World


def shop_routes(world: World) -> list[Route]:
    faults = Faults()
    woocommerce, magento = WooCommerce(world), Magento(world)
    shops = [woocommerce, magento]
    return [
        *(route for shop in shops for route in Door(world, faults, shop).routes()),
        *ShopControl(world, faults, woocommerce, shops).routes(),
        *magento.control_routes(),
    ]


def shop_settings(url: str, kind: str = "woocommerce") -> dict[str, Any]:
    """The `[shop]` settings that reach the sandbox at `url`, with waits to suit its speed."""
    credentials = {shop.name: shop.credentials for shop in (WooCommerce, Magento)}[kind]
    return {"kind": kind, "url": url, "lost_reply_wait": 1, "poll_seconds": 1} | credentials
