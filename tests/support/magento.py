"""A Magento as its staff see it, by the same API in the sandbox and in a real shop."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import uuid4

from duely.operations.shop.shop_status import shop_status
from duely.shops.magento.api import MagentoApi
from duely.web.app import create_app
from tests.support.servers import eventually, serving
from tests.support.shops import open_shop_stack
from tests.support.stack import Stack

STOCK = 100


@dataclass
class BackOffice:
    stack: Stack
    api: MagentoApi

    async def new_product(self, type_id="simple", *, name="box", manage_stock=True):
        sku = f"duely-test {name} {uuid4().hex[:8]}"
        counted = {"use_config_manage_stock": False, "manage_stock": manage_stock}
        product = {"sku": sku, "name": sku, "type_id": type_id, "attribute_set_id": 4, "price": 20}
        stock = {"stock_item": {"qty": STOCK, "is_in_stock": True} | counted}
        made = await self.api.post(
            "/products", {"product": product | {"extension_attributes": stock}}
        )
        return {"product_id": str(made["id"]), "sku": sku}

    async def in_stock(self, product):
        (row,) = await self.api.any_of("/inventory/source-items", ("sku", "eq", product["sku"]))
        return row["quantity"]

    async def orders(self, story, when=lambda *orders: orders):
        """The subscription's orders, once they pass `when` and Duely has nothing left to send."""
        theirs = ("customer_email", "eq", story.signup["customer"]["email"])

        async def probe():
            if (await shop_status(self.stack.services)).waiting:
                return None
            orders = [order async for order in self.api.search("/orders", theirs)]
            return orders and when(*orders) and orders

        return await eventually(probe)

    async def order(self, story, **fields):
        """Its only order, once that has those fields."""
        (order,) = await self.orders(story, lambda order: fields.items() <= order.items())
        return order

    async def ship(self, order):
        await self.api.post(f"/order/{order['entity_id']}/ship", {})

    async def refunds(self, order):
        memos = self.api.search("/creditmemos", ("order_id", "eq", order["entity_id"]))
        return [memo["grand_total"] async for memo in memos]


@asynccontextmanager
async def open_magento(temporal, home, **shop):
    """A stack that hears from its gateways, as it must to learn of a bounce."""
    async with (
        open_shop_stack(temporal, home, "magento", **shop) as stack,
        serving(create_app(stack.services)) as url,
    ):
        await stack.sandbox.post("/_config", webhook_base=url)
        yield stack


@asynccontextmanager
async def back_office_of(stack):
    async with MagentoApi(stack.settings.shop) as api:
        yield BackOffice(stack, api)
