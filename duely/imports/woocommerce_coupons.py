"""Coupons that are "active for x payments", counted as WooCommerce Subscriptions counts them.

A renewal copies its subscription's lines, so every other coupon lasts, whatever its type.
"""

import html
from collections.abc import Mapping, Sequence
from decimal import Decimal

from duely.imports.entries import BadRow, Entry, Json, quoted
from duely.imports.totals import EndingCoupon

Limits = Mapping[str, int]
"""By code, for how many payments each of the shop's coupons is active. 0 is all of them."""


def code_of(text: str) -> str:
    return html.unescape(text).lower()


def limit_of(coupon: Json) -> int:
    if coupon["discount_type"] not in ("recurring_fee", "recurring_percent"):
        return 0
    meta = {each["key"]: str(each["value"]) for each in coupon["meta_data"]}
    whole = meta.get("_wcs_number_payments", "").replace(",", ".").partition(".")[0]
    return int(whole) if whole.isdecimal() else 0


def discounts_on(body: Json) -> dict[str, Json]:
    """A subscription's or an order's coupon lines that take something off, by code."""
    lines = body.get("coupon_lines", ())
    return {code_of(line["code"]): line for line in lines if Decimal(line["discount"] or 0)}


def ending_coupon(
    entry: Entry, body: Json, orders: Sequence[Json], limits: Limits
) -> tuple[EndingCoupon | None, Decimal]:
    """All that end, as one, and what the others take off before tax."""
    lines = discounts_on(body)
    if not any(map(limits.get, lines)):
        return None, Decimal(0)
    paid = _counted(orders, body)
    # The shop looks at the count only after a payment, so one that is still there has one left.
    left = {
        code: max(limits[code] - sum(code in discounts_on(order) for order in paid), 1)
        for code in lines
        if limits.get(code)
    }
    lasting = {code: Decimal(line["discount"]) for code, line in lines.items() if code not in left}
    if len(set(left.values())) > 1:
        counts = ", ".join(f"{quoted(code)} after {count}" for code, count in left.items())
        raise BadRow(
            "coupon",
            f"its coupons end after different numbers of payments ({counts}), and Duely has one "
            "coupon. Import it once only one is left",
        )
    if lasting:
        entry.warn(
            "coupon",
            f"when {', '.join(left)} ends, {', '.join(lasting)} goes on taking off what it does "
            "now, where the shop would work it out again",
        )
    ending = [lines[code] for code in left]
    is_percent = all(line.get("discount_type") == "recurring_percent" for line in ending)
    percent = sum(Decimal(str(line.get("nominal_amount", 0))) for line in ending) * is_percent
    coupon = EndingCoupon(
        ", ".join(left), min(left.values()), Decimal(percent) if 0 < percent <= 100 else None
    )
    return coupon, sum(lasting.values(), Decimal(0))


def _counted(orders: Sequence[Json], body: Json) -> list[Json]:
    by_age = sorted(orders, key=lambda order: order["id"])
    if by_age and body["status"] != "active" and by_age[-1]["status"] == "on-hold":
        # The period that it waits to be paid for is Duely's first cycle, which uses the coupon.
        by_age.pop()
    return [order for order in by_age if _is_a_payment(order)]


def _is_a_payment(order: Json) -> bool:
    # A subscription's orders come without their refunds, but a full one sets this status.
    is_undone = order["status"] == "refunded" and Decimal(order["total"])
    return not (order["needs_payment"] or is_undone) and bool(Decimal(order["discount_total"]))
