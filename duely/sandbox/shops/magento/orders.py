"""Orders, which are stored as they are sent, and their invoices, shipments and credit memos."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call
from duely.sandbox.shops.magento.inventory import Inventory
from duely.sandbox.shops.magento.wire import as_text, error, exact, no_such, required, search
from duely.sandbox.store import Row
from duely.sandbox.world import World

LAST_CUSTOMER = 899_999
CRASH = "Internal Error. Details are available in Magento log file."

_ADDRESS = ("address_type", "firstname", "lastname", "city", "postcode", "country_id", "telephone")
_NOTHING_DONE = dict.fromkeys(("qty_invoiced", "qty_shipped", "qty_refunded"), 0)


class Orders:
    def __init__(self, world: World, inventory: Inventory) -> None:
        self.rows = world.store.table("magento_orders")
        self.by_number = world.store.index("magento_orders", "increment_id")
        self.memos = world.store.table("magento_creditmemos")
        self._inventory = inventory

    async def create(self, call: Call) -> Response:
        sent = _validated(call.body)
        id = len(self.rows) + 1
        order = {"increment_id": f"{id:09}", **sent, "id": str(id), "entity_id": id}
        namesakes = self.by_number.find([order["increment_id"]])
        if any(other.get("store_id") == order.get("store_id") for other in namesakes):
            raise error(400, "Unique constraint violation found")
        self._change(
            order,
            items=[item | {"item_id": id * 1000 + n} for n, item in enumerate(sent["items"])],
            grand_total=float(sent["grand_total"]),
            extension_attributes=_extensions(sent),
        )
        self.by_number.file(order["id"], under=order["increment_id"])
        return JSONResponse(order)

    async def read(self, call: Call) -> Response:
        return JSONResponse(self._order(call.id))

    async def search(self, call: Call) -> Response:
        named = call.query.values()
        is_by_number = "increment_id" in named and not {"gteq", "like"} & set(named)
        orders = self.by_number.find(named) if is_by_number else list(self.rows.values())
        return search(orders, call.query)

    async def search_memos(self, call: Call) -> Response:
        return search(list(self.memos.values()), call.query)

    def invoice(self, id: str) -> str:
        order = self._order(id)
        if order["state"] == "canceled" or "total_paid" in order:
            cause = "An invoice cannot be created when an order has a status of %1"
            raise error(400, cause, [order["status"]])
        for item in order["items"]:
            item["qty_invoiced"] = item["qty_ordered"]
            if item["is_virtual"]:
                self._inventory.deliver(item, item["qty_ordered"])
        # An invoice takes its total from the order's parts, and never from grand_total.
        parts = [exact(order, name) for name in ("subtotal", "tax_amount", "shipping_amount")]
        parts += [-exact(item, "discount_amount") for item in order["items"]]
        self._add(order, total_paid=sum(parts, Decimal(0)), tax_invoiced=parts[1])
        self._settle(order)
        return id

    def ship(self, id: str) -> str:
        order = self._order(id)
        if not (goods := _to_ship(order)):
            raise error(400, "The order does not allow a shipment to be created.")
        for item in goods:
            quantity = item["qty_ordered"] - item["qty_refunded"]
            item["qty_shipped"] = quantity
            self._inventory.deliver(item, quantity)
        self._settle(order)
        return id

    def cancel(self, id: str) -> bool:
        order = self._order(id)
        if order["state"] != "new":
            return False
        if not all(item.get("product_id") for item in order["items"]):
            raise error(400, "We can't rebuild the index for an undefined product.")
        for item in order["items"]:
            self._inventory.release(item, item["qty_ordered"])
        self._change(order, state="canceled", status="canceled")
        return True

    def refund(self, id: str, asked: Row) -> str:
        order, arguments = self._order(id), asked.get("arguments", {})
        listed = {row["order_item_id"]: row["qty"] for row in asked.get("items", ())}
        credited = [
            (item, listed.get(item["item_id"], 0) if listed else _unrefunded(item))
            for item in order["items"]
        ]
        figures = _memo_figures(order, credited, arguments)
        left = exact(order, "total_paid") - exact(order, "total_refunded")
        if figures["total_refunded"] > left:
            raise error(400, "The most money available to refund is %1.", [as_text(left)])
        self._add(order, **figures)
        returned = arguments.get("extension_attributes", {}).get("return_to_stock_items", ())
        for item, quantity in credited:
            item["qty_refunded"] += quantity
            if item["item_id"] in returned:
                self._inventory.release(item, quantity)
            elif not (item["is_virtual"] or item["qty_shipped"]):
                self._inventory.deliver(item, quantity)
        self._settle(order)
        number = len(self.memos) + 1
        memo = {"id": str(number), "entity_id": number, "order_id": order["entity_id"], "state": 2}
        comments = [asked["comment"]] if "comment" in asked else []
        total = float(figures["total_refunded"])
        self.memos.put(memo | {"grand_total": total, "comments": comments})
        return str(number)

    def refund_an_amount(self, id: str, amount: str) -> None:
        none = [{"order_item_id": self._order(id)["items"][0]["item_id"], "qty": 0}]
        arguments = {"shipping_amount": 0, "adjustment_positive": amount}
        self.refund(id, {"items": none, "arguments": arguments})

    def _settle(self, order: Row) -> None:
        """Money alone closes no order: it stays open for as long as it has something to ship."""
        is_refunded = order.get("total_refunded") and order["total_refunded"] == order["total_paid"]
        is_open = _to_ship(order) or "total_paid" not in order
        state = "processing" if is_open else "closed" if is_refunded else "complete"
        self._change(order, state=state, status=state)

    def _order(self, id: str) -> Row:
        if id not in self.rows:
            raise no_such(id)
        order = self.rows[id]
        order["items"] = [_NOTHING_DONE | item for item in order["items"]]
        return order

    def _add(self, order: Row, **more: Decimal) -> None:
        self._change(order, **{name: float(exact(order, name) + by) for name, by in more.items()})

    def _change(self, order: Row, **fields: Any) -> None:
        self.rows.change(order, **fields, updated_at=f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}")


def _validated(body: Row) -> Row:
    if "entity" not in body:
        raise required("entity")
    sent: Row = body["entity"]
    for field in ("customer_email", "grand_total", "base_grand_total", "items", "payment"):
        if field not in sent:
            raise required(field)
    if missing := [name for name in _ADDRESS if not sent["billing_address"].get(name)]:
        raise error(400, "We can't save the address:\n%1", [f"{missing[0]} is required"])
    if sent.get("customer_id", 0) > LAST_CUSTOMER:
        raise error(500, CRASH)
    return sent


def _extensions(sent: Row) -> Row:
    """Taxes are kept, and so reach the tax report, only if they are said to come from a cart."""
    given = sent.get("extension_attributes", {})
    taxes = given.get("applied_taxes", ()) if given.get("converting_from_quote") else ()
    shown = sent["payment"].get("additional_information", {})
    return {
        "shipping_assignments": given.get("shipping_assignments", []),
        "applied_taxes": [tax | {"amount": float(tax["amount"])} for tax in taxes],
        "payment_additional_info": [{"key": key, "value": value} for key, value in shown.items()],
    }


def _memo_figures(
    order: Row, credited: list[tuple[Row, int]], arguments: Row
) -> dict[str, Decimal]:
    """What a credit memo adds to its order's figures."""

    def part(name: str) -> Decimal:
        shares = (exact(item, name) * count / item["qty_ordered"] for item, count in credited)
        return round(sum(shares, Decimal(0)), 4)

    shipping = exact(order, "shipping_amount") - exact(order, "shipping_refunded")
    shipping = exact(arguments, "shipping_amount") if "shipping_amount" in arguments else shipping
    tax = part("tax_amount") + (exact(order, "shipping_tax_amount") if shipping else 0)
    tax_left = exact(order, "tax_invoiced") - exact(order, "tax_refunded")
    is_last = all(count == _unrefunded(item) for item, count in credited)
    tax = tax_left if is_last else min(tax, tax_left)
    more, less = exact(arguments, "adjustment_positive"), exact(arguments, "adjustment_negative")
    return {
        "total_refunded": part("row_total")
        - part("discount_amount")
        + shipping
        + tax
        + more
        - less,
        "shipping_refunded": shipping,
        "tax_refunded": tax,
        "adjustment_positive": more,
        "adjustment_negative": less,
    }


def _unrefunded(item: Row) -> int:
    return int(item["qty_invoiced"] - item["qty_refunded"])


def _to_ship(order: Row) -> list[Row]:
    goods = () if order.get("is_virtual") else order["items"]
    return [
        item
        for item in goods
        if not item["is_virtual"]
        and item["qty_shipped"] + item["qty_refunded"] < item["qty_ordered"]
    ]
