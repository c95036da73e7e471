"""Turns another system's amounts into lines that Duely bills at exactly the same total."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from duely.billing.errors import InvalidInput, checked
from duely.billing.money import Money, decimals, rounded, to_major
from duely.billing.orders import pricing
from duely.billing.plans.terms import Line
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
    return rounded(Fraction(amount.scaleb(decimals(currency))))


def priced(
    entry: Entry, items: Sequence[Part], shipping: Part | None, total: Money
) -> Mapping[str, Any]:
    """The `lines`, `shipping` and `coupon` of terms whose every bill comes to `total`."""
    terms, added_up = _priced(tuple(items), shipping, total)
    if added_up != total:
        entry.warn(
            "total",
            f"lines, shipping and tax add up to {added_up}, not {total}: "
            "the total stands, and the difference shows as an adjustment",
        )
    return terms


@lru_cache(maxsize=4096)
def _priced(
    items: tuple[Part, ...], shipping: Part | None, total: Money
) -> tuple[Mapping[str, Any], Money]:
    """With what the parts add up to. Cached, since many subscribers share each price."""
    currency = total.currency
    # A negative fee cannot be a line, so it comes back as part of the adjustment.
    items = tuple(part for part in items if part.net >= 0)
    largest = max(items, key=lambda part: part.net, default=None)
    usual_rate = _rate(largest) if largest else Decimal(0)

    def lines_of(parts: Iterable[Part], *, tax_inclusive: bool = False) -> list[Line]:
        return [
            line for part in parts for line in _lines(part, usual_rate, currency, tax_inclusive)
        ]

    lines, carriage = lines_of(items), lines_of([shipping] if shipping else [])
    added_up = Money(minor=_gross(lines + carriage, currency), currency=currency)
    difference = total.minor - added_up.minor
    if difference < 0:
        # Only from prices that include their tax does a discount take exactly its own amount.
        lines = lines_of(items, tax_inclusive=True)
        carriage = carriage if _gross(carriage, currency) <= total.minor else []
        difference = total.minor - _gross(lines + carriage, currency)
    adjustment, coupon = to_major(abs(difference), currency), None
    if difference < 0:
        coupon = {"code": ADJUSTMENT, "amount_off": adjustment, "renewals": "all"}
    elif difference or not lines:
        lines.append(_line("total", name=ADJUSTMENT, unit_price=adjustment))
    terms = {"lines": tuple(lines), "shipping": carriage[0] if carriage else None, "coupon": coupon}
    return terms, added_up


def _lines(part: Part, usual_rate: Decimal, currency: str, tax_inclusive: bool) -> list[Line]:
    """Three for 10.00 are two at 3.33 and one at 3.34, so the shop still picks three."""
    if part.quantity < 1:
        raise BadRow(part.column, "quantity: must be 1 or more")
    price, dearer = divmod(part.net + (part.tax if tax_inclusive else 0), part.quantity)
    rate = usual_rate if _explains(usual_rate, part) else _rate(part)
    return [
        _line(
            part.column,
            name=part.name,
            unit_price=to_major(each, currency),
            quantity=count,
            product_id=part.product_id,
            sku=part.sku,
            tax_rate=rate,
            tax_inclusive=tax_inclusive,
            ships=part.ships,
        )
        for each, count in ((price, part.quantity - dearer), (price + 1, dearer))
        if count
    ]


def _line(column: str, **fields: object) -> Line:
    try:
        return checked(Line, fields)
    except InvalidInput as error:
        raise BadRow(column, error.message) from None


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
