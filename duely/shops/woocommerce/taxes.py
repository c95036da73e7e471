"""Brings the tax that WooCommerce works out for a draft to what was charged.

Its rates hang on postcodes, pickup, plugins and settings, so the shop is tried and not imitated.
"""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from math import prod

from duely.shops.protocol import Order
from duely.shops.rest import Json
from duely.shops.woocommerce import lines
from duely.shops.woocommerce.api import WooCommerceApi
from duely.shops.woocommerce.lines import FEES, ITEMS, SHIPPING, Written

_SAME_RATE = Decimal("0.005")
"""In points, since a compound rate has more decimals than anyone quotes."""
_ROUNDING_PER_LINE = 2
"""In minor units: half of one for the net, and for each of three rates."""

Put = Callable[[Json], Awaitable[Json]]


async def fitted(api: WooCommerceApi, put: Put, order: Order, raw: Json) -> Json:
    """The draft, with the total that was charged unless the shop's rates are not ours."""
    if _in_want_of_a_class(order, raw):
        raw = await _classed(api, put, order, raw)
    if _gap(order, raw) and not _at_other_rates(order, raw):
        raw = await put(lines.repriced(order, raw, lines.snug_net))
        # Two rates on one line are rounded apart, which no net can always undo.
        if (
            0
            < abs(gap := _gap(order, raw))
            <= order.major(_ROUNDING_PER_LINE * len(order.all_lines))
        ):
            raw = await put({FEES: [lines.untaxed_fee("Rounding", gap)]})
    return raw


async def _classed(api: WooCommerceApi, put: Put, order: Order, raw: Json) -> Json:
    others = [row["slug"] for row in await api.get("/taxes/classes") if row["slug"] != "standard"]
    # What no class suits ends in the standard one, which a line calls by no name.
    for tax_class in (*others, ""):
        if not (wanting := _in_want_of_a_class(order, raw)):
            break
        change: Json = {ITEMS: [], FEES: []}
        for each in wanting:
            change[each.kind].append({"id": each.row["id"], "tax_class": tax_class})
        raw = await put(change)
    return raw


def _in_want_of_a_class(order: Order, raw: Json) -> list[Written]:
    """A product has its own class, and the shop's settings give shipping one."""
    return [
        each
        for each in _at_other_rates(order, raw)
        if each.kind != SHIPPING and not each.row.get("product_id")
    ]


def _at_other_rates(order: Order, raw: Json) -> list[Written]:
    return [
        each
        for each in lines.written(order, raw)
        if each.line.total and abs(_rate_on(each.row, raw) - each.line.tax_rate) > _SAME_RATE
    ]


def _rate_on(row: Json, raw: Json) -> Decimal:
    ids = {int(tax["id"]) for tax in row["taxes"]}
    rates = [
        (Decimal(str(tax["rate_percent"] or 0)) / 100, tax["compound"])
        for tax in raw["tax_lines"]
        if int(tax["rate_id"]) in ids
    ]
    simple = sum((rate for rate, is_compound in rates if not is_compound), Decimal(1))
    return 100 * (simple * prod(1 + rate for rate, is_compound in rates if is_compound) - 1)


def _gap(order: Order, raw: Json) -> Decimal:
    return order.bill.total.major - Decimal(raw["total"])
