"""The orders of the sandbox's WooCommerce. A gateway's stand-in can read and pay them too."""

from decimal import Decimal

from duely.sandbox.shops.door import Refusal
from duely.sandbox.shops.woocommerce.settings import INCLUSIVE, MAILS, ROUND_IN_TOTAL, Settings
from duely.sandbox.shops.woocommerce.taxes import CLASSES
from duely.sandbox.shops.woocommerce.totals import Till, cents
from duely.sandbox.shops.woocommerce.wire import error, invalid, meta_of, now, webhook_headers
from duely.sandbox.store import Row
from duely.sandbox.world import World

PAID = ("processing", "completed")
_STATUSES = (*PAID, "pending", "on-hold", "cancelled", "refunded", "failed", "checkout-draft")
LAST_CUSTOMER = LAST_PRODUCT = 899_999
_LINES = ("line_items", "shipping_lines", "fee_lines")
_PLAIN = ("currency", "customer_id", "payment_method", "payment_method_title", "transaction_id")
_UNPAID = ("pending", "failed", "cancelled")
_MAILED_FROM = {
    "processing": (*_UNPAID, "on-hold"),
    "on-hold": _UNPAID,
    "completed": _STATUSES,
    "failed": _STATUSES,
}
ACCOUNT_EMAIL = "mira@example.com"


class Orders:
    """Holds nothing but the world's tables, so any number of them agree."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._orders = world.store.table("woocommerce_orders")
        self._by_origin = world.store.index("woocommerce_orders", "created_via")
        self._counters = world.store.table("woocommerce_counters")
        self.settings = Settings(world)

    def get(self, id: int | str) -> Row | None:
        """The order as the API shows it. `meta_of` reads its metadata."""
        stored = self._orders.get(str(id))
        return stored and stored["order"]

    def all(self) -> list[Row]:
        return [stored["order"] for stored in self._orders.values() if stored["order"]]

    def created_via(self, origins: str) -> list[Row]:
        """Any of these, between commas. Oldest first."""
        found = (stored["order"] for stored in self._by_origin.find(origins.split(",")))
        return sorted(filter(None, found), key=lambda order: order["id"])

    def refunds(self, order: Row) -> list[Row]:
        return list(self._orders[str(order["id"])]["refunds"])

    def mails(self, order: Row) -> list[str]:
        """The statuses that the customer was mailed about, and `refund` for each of those."""
        return list(self._orders[str(order["id"])]["mails"])

    def pay(self, order: Row, transaction_id: str | None) -> None:
        """What a gateway plugin does once it has the money."""
        if order["status"] in (*_UNPAID, "on-hold") or awaits_cash(order):
            status = "completed" if order["payment_method"] == "cod" else "processing"
            self.update(order, {"status": status, "transaction_id": transaction_id or ""})

    def begin(self, sent: Row) -> Row:
        """The first of a creation's two saves: pending, with a total of nothing."""
        _check(sent)
        id = self.next_id()
        order: Row = {"id": id, "number": str(id), "status": "pending", "currency": "USD"}
        order |= {"customer_id": 0, "created_via": sent.get("created_via", "rest-api")[:100]}
        order |= dict.fromkeys(("payment_method", "payment_method_title", "transaction_id"), "")
        order |= {"billing": {}, "shipping": {}, "date_created_gmt": now(), "date_paid_gmt": None}
        order |= {name: [] for name in (*_LINES, "meta_data", "refunds")}
        order |= {"date_modified_gmt": now(), "needs_payment": False, "customer_note": ""}
        self._orders.put({"id": str(id), "order": order, "refunds": [], "mails": []})
        self._recalculate(order)
        self._by_origin.file(str(id), under=order["created_via"])
        self._take_details(order, sent)
        return order

    def update(self, order: Row, sent: Row, *, creating: bool = False) -> None:
        _check(sent)
        self._take_details(order, sent)
        for name in _LINES:
            for line in sent.get(name, ()):
                self._take_line(order, line, name)
        if creating or sent.keys() & {"billing", "shipping", *_LINES}:
            self._recalculate(order)
        self._move(order, sent.get("status") or order["status"])
        may_pay = creating or _needs_payment(order)
        if sent.get("set_paid") and may_pay and order["status"] not in PAID:
            self._move(order, "processing")
        self._save(order)

    def refund(self, order: Row, sent: Row) -> Row:
        amount = cents(sent.get("amount") or "0")
        left = Decimal(order["total"]) + sum(Decimal(r["total"]) for r in order["refunds"])
        if not 0 <= amount <= left:
            code = "woocommerce_rest_cannot_create_order_refund"
            raise Refusal(500, {"code": code, "message": "Invalid refund amount.", "data": 500})
        refund = {
            "id": self.next_id(),
            "date_created_gmt": now(),
            "amount": str(amount),
            "reason": sent.get("reason", ""),
            "refunded_payment": sent.get("api_refund", True),
            "meta_data": sent.get("meta_data", []),
        }
        named = {str(line["id"]): line for line in sent.get("line_items", ())}
        for kind in _LINES:
            refund[kind] = [
                _refunded(line, named[str(line["id"])])
                for line in order[kind]
                if str(line["id"]) in named
            ]
        self._orders[str(order["id"])]["refunds"].append(refund)
        summary = {"id": refund["id"], "reason": refund["reason"], "total": str(-amount)}
        order["refunds"].insert(0, summary)
        self._mail(order, "refund")
        if amount == left and not (named and self._has_a_free_item_left(order)):
            self._move(order, "refunded")
        self._save(order)
        return refund

    def delete_refund(self, order: Row, id: str) -> None:
        """The order keeps its date, and no webhook is sent."""
        stored = self._orders[str(order["id"])]
        for refunds in (stored["refunds"], order["refunds"]):
            refunds[:] = [refund for refund in refunds if str(refund["id"]) != id]
        self._orders.change(stored)

    def trash(self, order: Row) -> None:
        order.update(status="trash", date_modified_gmt=now())
        self._orders.change(self._orders[str(order["id"])])

    def delete(self, order: Row) -> None:
        """The store's journal cannot forget a row, so the row is emptied."""
        self._orders.change(self._orders[str(order["id"])], order=None)

    def next_id(self) -> int:
        last = int(self._counters.get("ids", {}).get("last", 1000)) + 1
        self._counters.put({"id": "ids", "last": last})
        return last

    def _take_details(self, order: Row, sent: Row) -> None:
        order.update({name: sent[name] for name in (*_PLAIN, "customer_note") if name in sent})
        for address in ("billing", "shipping"):
            order[address] |= sent.get(address, {})
        if not order["billing"].get("email"):
            order["billing"]["email"] = ACCOUNT_EMAIL if order["customer_id"] else ""
        merged = meta_of(order) | meta_of(sent)
        order["meta_data"] = [{"key": key, "value": value} for key, value in merged.items()]

    def _take_line(self, order: Row, sent: Row, kind: str) -> None:
        lines, id = order[kind], sent.get("id") or self.next_id()
        if "total" in sent:
            self._nets(order)[str(id)] = sent["total"]
        sent = sent | {
            name: str(cents(sent[name])) for name in ("subtotal", "total") if name in sent
        }
        known = next((line for line in lines if line["id"] == sent.get("id")), None)
        emptied = any(sent.get(name, "") is None for name in ("product_id", "method_id", "name"))
        if known and (emptied or sent.get("quantity") == 0):
            lines.remove(known)
        elif known:
            known.update(sent)
        elif sent.get("id"):
            message = "Order item ID provided is not associated with order."
            raise error(400, "woocommerce_rest_invalid_item_id", message)
        else:
            blank: Row = {"id": id, "total": "0.00", "meta_data": []}
            item = {"subtotal": "0.00", "quantity": 1, "product_id": 0, "tax_class": ""}
            lines.append(blank | (item if kind == "line_items" else {}) | sent)
            if sent.get("product_id", 0) > LAST_PRODUCT:
                lines[-1]["product_id"] = 0

    def _nets(self, order: Row) -> dict[str, str]:
        nets: dict[str, str] = self._orders[str(order["id"])].setdefault("nets", {})
        return nets

    def _recalculate(self, order: Row) -> None:
        is_on = self.settings.is_on
        Till(order, self._nets(order), is_on(INCLUSIVE), is_on(ROUND_IN_TOTAL)).recalculate()

    def _has_a_free_item_left(self, order: Row) -> bool:
        items = order["line_items"]
        refunded = (item for refund in self.refunds(order) for item in refund.get("line_items", ()))
        units_left = sum(item["quantity"] for item in (*items, *refunded))
        return units_left > 0 and any(not Decimal(item["total"]) for item in items)

    def _mail(self, order: Row, about: str) -> None:
        if order["billing"].get("email") and self.settings.is_on(MAILS[about]):
            self._orders[str(order["id"])]["mails"].append(about)

    def _move(self, order: Row, status: str) -> None:
        if status != order["status"] and order["status"] in _MAILED_FROM.get(status, ()):
            self._mail(order, status)
        order["status"] = status
        if status in PAID and not awaits_cash(order):
            order["date_paid_gmt"] = order["date_paid_gmt"] or now()

    def _save(self, order: Row) -> None:
        order.update(date_modified_gmt=now(), needs_payment=_needs_payment(order))
        self._orders.change(self._orders[str(order["id"])])
        self._world.webhooks.queue("shop/woocommerce", order, webhook_headers)


def awaits_cash(order: Row) -> bool:
    return (order["status"], order["payment_method"]) == ("processing", "cod")


def _refunded(line: Row, sent: Row) -> Row:
    taxes = [
        {"id": tax["id"], "total": str(-cents(tax["refund_total"]))}
        for tax in sent.get("refund_tax", ())
    ]
    return {
        "total": str(-cents(sent["refund_total"])),
        "total_tax": str(sum((Decimal(tax["total"]) for tax in taxes), cents("0"))),
        "taxes": taxes,
        "meta_data": [{"key": "_refunded_item_id", "value": str(line["id"])}],
    } | ({"quantity": -sent.get("quantity", 0)} if "quantity" in line else {})


def _needs_payment(order: Row) -> bool:
    return order["status"] in ("pending", "failed") and Decimal(order["total"]) > 0


def _check(sent: Row) -> None:
    if sent.get("status", "pending") not in _STATUSES:
        raise invalid("status", f"status is not one of {', '.join(_STATUSES)}.")
    if (email := sent.get("billing", {}).get("email")) is not None and "@" not in email:
        raise invalid("billing", "Invalid email address.")
    if sent.get("customer_id", 0) > LAST_CUSTOMER:
        raise error(400, "woocommerce_rest_invalid_customer_id", "Customer ID is invalid.")
    for name in _LINES:
        for index, line in enumerate(sent.get(name, ())):
            if not isinstance(line.get("total", ""), str):
                raise invalid(name, f"{name}[{index}][total] is not of type string.")
            if line.get("tax_class") and line["tax_class"] not in CLASSES.keys() - {"standard"}:
                raise error(400, "order_item_product_invalid_tax_class", "Invalid tax class")
    for line in sent.get("line_items", ()):
        if not (line.get("id") or line.get("product_id") or line.get("sku")):
            code = "woocommerce_rest_required_product_reference"
            raise error(400, code, "Product ID or SKU is required.")
