"""Refunds in Magento's words, and back."""

from decimal import Decimal

from duely.shops.magento.api import figure
from duely.shops.magento.bodies import comment
from duely.shops.protocol import ShopRefund
from duely.shops.rest import Json

_REFUNDED = "Refunded in Duely: "
_CANCELLED = 3


def new_memo(order: Json, amount: Decimal, reference: str) -> Json:
    contents = _the_rest if amount == left_to_refund(order) else _an_amount
    return {"notify": False, "comment": comment(_REFUNDED + reference)} | contents(order, amount)


def left_to_refund(order: Json) -> Decimal:
    return figure(order, "total_paid") - figure(order, "total_refunded")


def refunds_in(memos: list[Json]) -> tuple[ShopRefund, ...]:
    return tuple(_refund(memo) for memo in memos if int(memo["state"]) != _CANCELLED)


def _an_amount(order: Json, amount: Decimal) -> Json:
    # Where unused time has left the order's tax below zero, Magento puts that on the first memo.
    tax = min(figure(order, "tax_invoiced") - figure(order, "tax_refunded"), Decimal(0))
    return {
        # With no item listed, Magento refunds them all.
        "items": [{"order_item_id": order["items"][0]["item_id"], "qty": 0}],
        "arguments": {"shipping_amount": 0} | _adjustment(amount - tax),
    }


def _the_rest(order: Json, amount: Decimal) -> Json:
    """Every item, less what went back as amounts. Only that stops the goods and undoes the tax."""
    earlier = figure(order, "adjustment_positive") - figure(order, "adjustment_negative")
    # Or Magento would take goods that never left off its stock.
    unshipped = [
        item["item_id"]
        for item in order["items"]
        if not (figure(item, "is_virtual") or figure(item, "qty_shipped"))
    ]
    kept = {"extension_attributes": {"return_to_stock_items": unshipped}}
    return {"arguments": _adjustment(-earlier) | kept}


def _adjustment(amount: Decimal) -> Json:
    return {"adjustment_negative" if amount < 0 else "adjustment_positive": f"{abs(amount):f}"}


def _refund(memo: Json) -> ShopRefund:
    comments = (entry["comment"] for entry in memo.get("comments", ()))
    ours = (text.removeprefix(_REFUNDED) for text in comments if text.startswith(_REFUNDED))
    return ShopRefund(str(memo["entity_id"]), figure(memo, "grand_total"), next(ours, None))
