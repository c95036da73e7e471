"""Reads all of a WooCommerce shop's subscriptions, with what their list leaves out."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime

from duely.imports import woocommerce_api
from duely.imports.entries import Entry
from duely.imports.woocommerce_methods import Plugins
from duely.shops.errors import ShopHasNoSuch
from duely.shops.woocommerce.api import WooCommerceApi


async def entries(api: WooCommerceApi, methods: Plugins, now: datetime) -> AsyncIterator[Entry]:
    number = 0
    async for body in api.each("/subscriptions"):
        number, orders = number + 1, []
        if woocommerce_api.may_have_a_mandate_on_its_orders(body, methods):
            path = f"/subscriptions/{body['id']}/orders"
            with suppress(ShopHasNoSuch):
                orders = await api.get(path, {"_fields": "id,meta_data"})
        yield woocommerce_api.read(number, body, orders, methods, now)
