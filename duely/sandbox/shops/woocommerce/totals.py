"""WooCommerce works out tax and totals itself, whatever it was sent."""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

from duely.sandbox.shops.woocommerce.wire import meta_of
from duely.sandbox.store import Row

DECIMALS = 2
"""The shop's own setting, whatever the currency."""

_TAX_RATES = {("US", "CA"): Decimal("0.0825"), ("DE", ""): Decimal("0.19")}


def cents(amount: Decimal | str) -> Decimal:
    return Decimal(amount).quantize(Decimal(1).scaleb(-DECIMALS), ROUND_HALF_UP)


def recalculate(order: Row) -> None:
    rate = _tax_rate(order)
    items, shipping, fees = order["line_items"], order["shipping_lines"], order["fee_lines"]
    for line in (*items, *shipping, *fees):
        total = Decimal(line["total"])
        # A negative fee is taxed even when it is marked as untaxed.
        taxed = line.get("tax_status") != "none" or total < 0
        line["total_tax"] = str(cents(total * rate if taxed else "0"))
    tax = _sum((*items, *shipping, *fees), "total_tax")
    order.update(
        discount_total=str(cents(_sum(items, "subtotal") - _sum(items, "total"))),
        shipping_total=str(_sum(shipping, "total")),
        shipping_tax=str(_sum(shipping, "total_tax")),
        cart_tax=str(_sum((*items, *fees), "total_tax")),
        total_tax=str(tax),
        total=str(max(cents("0"), _sum((*items, *shipping, *fees), "total") + tax)),
    )


def _tax_rate(order: Row) -> Decimal:
    if meta_of(order).get("is_vat_exempt") == "yes":
        return Decimal(0)
    place = order["shipping"] if order["shipping"].get("country") else order["billing"]
    country, state = place.get("country", ""), place.get("state", "")
    return _TAX_RATES.get((country, state)) or _TAX_RATES.get((country, ""), Decimal(0))


def _sum(lines: Iterable[Row], field: str) -> Decimal:
    return sum((cents(line[field]) for line in lines), cents("0"))
