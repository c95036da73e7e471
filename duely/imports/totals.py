"""Turns another system's amounts into lines that Duely bills at exactly the same total."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from duely.billing import pricing
from duely.billing.errors import InvalidInput, checked
from duely.billing.money import Money, decimals, rounded, to_major
from duely.billing.terms import Coupon, Line, Terms
from duely.imports.entries import BadRow, Entry

ADJUSTMENT = "Adjustment to the imported total"

_MOST_RATE_PLACES = 6


@dataclass(frozen=True)
class Part:
    """Amounts are minor units for the whole line, after any discount."""

    column: str
    name: str
    net: int
    tax: int
    quantity: int = 1
    product_id: str | None = None
    sku: str | None = None
    ships: bool = False


def nearest_minor(amount: Decimal, currency: str) -> int:
    return rounded(Fraction(amount) * 10 ** decimals(currency))


def priced(
    entry: Entry, items: Sequence[Part], shipping: Part | None, total: Money
) -> dict[str, Any]:
    """The `lines`, `shipping` and `coupon` of terms whose every bill comes to `total`."""
    currency = total.currency
    # A negative fee cannot be a line, so it comes back as part of the adjustment.
    items = [part for part in items if part.net >= 0]
    largest = max(items, key=lambda part: part.net, default=None)
    usual_rate = _rate(largest) if largest else Decimal(0)
    lines = [line for part in items for line in _lines(part, usual_rate, currency)]
    carriage = _lines(shipping, usual_rate, currency) if shipping else []
    coupon = None

    for_items = total.minor - _gross(carriage, currency)
    if difference := for_items - _gross(lines, currency):
        added_up = Money(minor=total.minor - difference, currency=currency)
        entry.warn(
            "total",
            f"lines, shipping and tax add up to {added_up}, not {total}: "
            f"Duely will charge {total} and show the difference as an adjustment",
        )
        if for_items < 0:
            carriage, for_items = [], total.minor
        coupon, shortfall = _discount_to(for_items, lines, currency)
        if shortfall:
            lines.append(Line(name=ADJUSTMENT, unit_price=to_major(shortfall, currency)))
    return {"lines": lines, "shipping": carriage[0] if carriage else None, "coupon": coupon}


def _lines(part: Part, usual_rate: Decimal, currency: str) -> list[Line]:
    """Three for 10.00 are two at 3.33 and one at 3.34, so the shop still picks three."""
    if part.quantity < 1:
        raise BadRow(part.column, "quantity: must be 1 or more")
    price, dearer = divmod(part.net, part.quantity)
    shared = {
        "name": part.name,
        "product_id": part.product_id,
        "sku": part.sku,
        "ships": part.ships,
        "tax_rate": usual_rate if _explains(usual_rate, part) else _rate(part),
    }
    try:
        return [
            checked(Line, shared | {"unit_price": to_major(each, currency), "quantity": count})
            for each, count in ((price, part.quantity - dearer), (price + 1, dearer))
            if count
        ]
    except InvalidInput as error:
        raise BadRow(part.column, error.message) from None


def _rate(part: Part) -> Decimal:
    """The shortest percentage that gives this tax: exports hold amounts, and no rates."""
    rate = Decimal(0)
    if part.net > 0 and part.tax > 0:
        for places in range(_MOST_RATE_PLACES + 1):
            rate = round(Decimal(100 * part.tax) / part.net, places)
            if _explains(rate, part):
                break
    return rate


def _explains(rate: Decimal, part: Part) -> bool:
    return rounded(Fraction(part.net * rate) / 100) == part.tax


def _gross(lines: Iterable[Line], currency: str) -> int:
    return sum(pricing.price_line("item", line, currency).total for line in lines)


def _discount_to(target: int, lines: list[Line], currency: str) -> tuple[Coupon | None, int]:
    """The least discount that brings the lines to `target` or under, and how far under."""
    if (gross := _gross(lines, currency)) <= target:
        return None, target - gross
    terms = Terms.model_construct(currency=currency, lines=tuple(lines))  # type: ignore[call-arg]

    def coupon(minor: int) -> Coupon:
        return Coupon(code=ADJUSTMENT, amount_off=to_major(minor, currency), renewals="all")

    def total_with(minor: int) -> int:
        return sum(line.total for line in pricing.price_items(terms, coupon(minor), Fraction(1)))

    # A discount lowers the tax too, so it is about the gap at most, and usually less.
    most = gross - target + 2 * len(lines)
    least = bisect_left(range(most), True, key=lambda minor: total_with(minor) <= target)
    return coupon(least), target - total_with(least)
