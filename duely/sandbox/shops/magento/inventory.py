"""Products, with one source and one stock. What is for sale is what is held plus reservations."""

from collections.abc import Iterable

from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call
from duely.sandbox.shops.magento.wire import no_such, search
from duely.sandbox.store import Row
from duely.sandbox.world import World

_FINISHED = ("complete", "closed", "canceled")


class Inventory:
    def __init__(self, world: World) -> None:
        self._products = world.store.table("magento_products")

    def deliver(self, item: Row, quantity: int) -> None:
        """Magento gives back a reservation with it, whether or not there was one."""
        self.release(item, quantity)
        if product := self._counted(item):
            self._products.change(product, quantity=product["quantity"] - quantity)

    def release(self, item: Row, quantity: int) -> None:
        if product := self._counted(item):
            self._products.change(product, reservations=product["reservations"] + quantity)

    def compensate(self, orders: Iterable[Row]) -> None:
        """What the commands under `inventory:reservation` do together."""
        for product in self._products.values():
            self._products.change(product, reservations=0)
        for order in orders:
            for item in order["items"] if order["state"] not in _FINISHED else ():
                delivered = item.get("qty_invoiced" if item["is_virtual"] else "qty_shipped", 0)
                self.release(item, delivered + item.get("qty_refunded", 0) - item["qty_ordered"])

    async def add_product(self, call: Call) -> Response:
        sent, id = call.body["product"], len(self._products) + 1
        stock = sent["extension_attributes"]["stock_item"]
        product = {"id": str(id), "entity_id": id, "sku": sent["sku"], "type_id": sent["type_id"]}
        counts = {"quantity": stock["qty"], "manage_stock": stock["manage_stock"]}
        return JSONResponse(_shown(self._products.put(product | counts | {"reservations": 0})))

    async def products(self, call: Call) -> Response:
        return search([_shown(product) for product in self._products.values()], call.query)

    async def stock_item(self, call: Call) -> Response:
        return JSONResponse({"manage_stock": self._named(call)["manage_stock"], "min_qty": 0})

    async def source_items(self, call: Call) -> Response:
        rows = [product | {"source_code": "default"} for product in self._products.values()]
        return search(rows, call.query)

    async def salable(self, call: Call) -> Response:
        product = self._named(call)
        return JSONResponse(product["quantity"] + product["reservations"])

    async def stock(self, call: Call) -> Response:
        return JSONResponse({"stock_id": 1, "name": "Default Stock"})

    async def sources(self, call: Call) -> Response:
        return JSONResponse([{"source_code": "default", "enabled": True}])

    def _named(self, call: Call) -> Row:
        sku = call.request.path_params["sku"]
        for product in self._products.values():
            if product["sku"] == sku:
                return product
        raise no_such(sku)

    def _counted(self, item: Row) -> Row | None:
        """Stock moves only for an item with both a product's ID and its SKU."""
        product = self._products.get(str(item.get("product_id")))
        return (
            product
            if product and product["sku"] == item["sku"] and product["manage_stock"]
            else None
        )


def _shown(product: Row) -> Row:
    return product | {"id": product["entity_id"]}
