"""A refund in WooCommerce's words. Only one that names its lines takes their tax back."""

from decimal import ROUND_HALF_UP, Decimal

from duely.shops.protocol import Order
from duely.shops.rest import Json
from duely.shops.woocommerce import lines
from duely.shops.woocommerce.lines import ITEMS, Written
from duely.shops.woocommerce.meta import REFUND_REFERENCE, meta, meta_of


def new_refund(
    order: Order, raw: Json, earlier: list[Json], amount: Decimal, reference: str
) -> Json:
    """`earlier` are the order's refunds so far, whose figures are negative."""
    parts = order.refunded.get(reference, {})
    is_the_last = amount + sum(Decimal(each["amount"]) for each in earlier) >= Decimal(raw["total"])
    if is_the_last and all(line.total >= 0 for line in order.all_lines):
        # Staff may have shared an earlier one in their own way, or among no lines at all.
        parts = {number: line.total for number, line in enumerate(order.all_lines, 1)}
    rows = [
        _line(order, each, _taken_from(each, earlier), parts.get(each.number, 0), is_the_last)
        for each in lines.written(order, raw)
        # With an item left out, an order that has a free one never becomes `refunded`.
        if each.number in parts or (is_the_last and each.kind == ITEMS)
    ]
    return {
        "amount": format(amount, "f"),
        "reason": "Refunded in Duely",
        "api_refund": False,
        "api_restock": False,
        "line_items": rows,
        "meta_data": meta({REFUND_REFERENCE: reference}),
    }


def _taken_from(ours: Written, earlier: list[Json]) -> list[Json]:
    return [
        row
        for refund in earlier
        for row in refund.get(ours.kind, ())
        if str(meta_of(row).get("_refunded_item_id")) == str(ours.row["id"])
    ]


def _line(order: Order, ours: Written, taken: list[Json], minor: int, is_the_last: bool) -> Json:
    """Tax goes back in proportion to what the shop has left of it, so the last part clears it."""
    row = ours.row
    left = min(_gross(row), order.major(ours.line.total)) + sum(map(_gross, taken))
    part = max(min(order.major(minor), left), Decimal(0))
    cent = Decimal(1).scaleb(min(int(Decimal(row["total"]).as_tuple().exponent), 0))
    taxes = {
        rate: (tax * part / left).quantize(cent, ROUND_HALF_UP)
        for rate, tax in _taxes_left(row, taken).items()
        if part
    }
    units_left = row.get("quantity", 0) + sum(each.get("quantity", 0) for each in taken)
    return {
        "id": row["id"],
        "quantity": max(units_left, 0) if is_the_last or part == left else 0,
        "refund_total": format(part - sum(taxes.values()), "f"),
        "refund_tax": [
            {"id": rate, "refund_total": format(tax, "f")} for rate, tax in taxes.items()
        ],
    }


def _taxes_left(row: Json, taken: list[Json]) -> dict[int, Decimal]:
    left = {int(tax["id"]): Decimal(0) for tax in row["taxes"]}
    for each in (row, *taken):
        shown = {int(tax["id"]): Decimal(tax["total"] or 0) for tax in each["taxes"]}
        # A rate's half cent is shown rounded up even where the shop booked it rounded down.
        excess = sum(shown.values()) - Decimal(each["total_tax"])
        for rate in left.keys() & shown.keys():
            left[rate] += shown[rate] - excess
            excess = Decimal(0)
    return left


def _gross(row: Json) -> Decimal:
    return Decimal(row["total"]) + Decimal(row["total_tax"])
