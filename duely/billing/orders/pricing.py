"""Turns terms into a bill. Each figure is rounded once per line; the total is their sum."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from duely.billing.money import Money, rounded, to_minor
from duely.billing.plans.terms import Coupon, Line, Terms
from duely.billing.values import Value

LineKind = Literal["item", "shipping", "fee", "unused_time", "carried"]


class BillLine(Value):
    """Amounts are minor units for the whole line."""

    kind: LineKind
    name: str
    quantity: int = 1
    sku: str | None = None
    product_id: str | None = None
    subtotal: int
    """Before the discount, and with tax only where `tax_inclusive`."""
    discount: int = 0
    tax: int = 0
    tax_rate: Decimal = Decimal(0)
    tax_inclusive: bool = False
    booked_from: date | None = None
    booked_until: date | None = None
    """The days that a rental's line pays for; the last is exclusive."""

    @property
    def total(self) -> int:
        return self.subtotal - self.discount + (0 if self.tax_inclusive else self.tax)

    @property
    def net(self) -> int:
        return self.total - self.tax

    def undiscounted(self) -> "BillLine":
        tax = _tax(self.subtotal, self.tax_rate, is_inclusive=self.tax_inclusive)
        return self.model_copy(update={"discount": 0, "tax": tax})

    def negated(self) -> "BillLine":
        """The credit for time that was paid for and will not be used."""
        amounts = {"subtotal": -self.subtotal, "discount": -self.discount, "tax": -self.tax}
        named = {"kind": "unused_time", "name": f"Unused time: {self.name}"}
        return self.model_copy(update=amounts | named)


class Bill(Value):
    currency: str
    lines: tuple[BillLine, ...]

    @property
    def total(self) -> Money:
        return Money(minor=sum(line.total for line in self.lines), currency=self.currency)

    @property
    def tax(self) -> int:
        return sum(line.tax for line in self.lines)

    @property
    def carried(self) -> int:
        """What this bill takes off the carried balance; negative where it adds to it."""
        return sum(line.total for line in self.lines if line.kind == "carried")

    def booked(self, starts_on: date, ends_on: date) -> "Bill":
        dates = {"booked_from": starts_on, "booked_until": ends_on}
        lines = (
            line.model_copy(update=dates) if line.kind == "item" else line for line in self.lines
        )
        return Bill(currency=self.currency, lines=tuple(lines))

    def undiscounted(self) -> "Bill":
        return Bill(currency=self.currency, lines=tuple(line.undiscounted() for line in self.lines))

    def without(self, *kinds: LineKind) -> "Bill":
        own = tuple(line for line in self.lines if line.kind not in kinds)
        return Bill(currency=self.currency, lines=own)


def price_line(
    kind: LineKind, line: Line, currency: str, *, share: Fraction = Fraction(1), discount: int = 0
) -> BillLine:
    subtotal = _subtotal(line, currency, share)
    return BillLine(
        kind=kind,
        name=line.name,
        quantity=line.quantity,
        sku=line.sku,
        product_id=line.product_id,
        subtotal=subtotal,
        discount=discount,
        tax=_tax(subtotal - discount, line.tax_rate, is_inclusive=line.tax_inclusive),
        tax_rate=line.tax_rate,
        tax_inclusive=line.tax_inclusive,
    )


def price_items(terms: Terms, coupon: Coupon | None, share: Fraction) -> list[BillLine]:
    """The terms' own lines for a share of one period."""
    subtotals = [_subtotal(line, terms.currency, share) for line in terms.lines]
    return [
        price_line("item", line, terms.currency, share=share, discount=discount)
        for line, discount in zip(
            terms.lines, _discounts(coupon, subtotals, terms.currency, share), strict=True
        )
    ]


def with_balance(currency: str, lines: Sequence[BillLine], carried: int, minimum: int) -> Bill:
    """Adds what earlier cycles left over, and leaves over a credit or a total too small to take."""
    extra = []
    if carried:
        name = "Carried from earlier cycles" if carried > 0 else "Credit from earlier cycles"
        extra.append(BillLine(kind="carried", name=name, subtotal=carried))
    total = sum(line.total for line in lines) + carried
    if total and total < minimum:
        name = "Carried to the next cycle" if total > 0 else "Credit for later cycles"
        extra.append(BillLine(kind="carried", name=name, subtotal=-total))
    return Bill(currency=currency, lines=(*lines, *extra))


def _subtotal(line: Line, currency: str, share: Fraction) -> int:
    return rounded(to_minor(line.unit_price, currency) * line.quantity * share)


def _tax(amount: int, percent: Decimal, *, is_inclusive: bool) -> int:
    rate = Fraction(percent) / 100
    return rounded(amount * (rate / (1 + rate) if is_inclusive else rate))


def _discounts(
    coupon: Coupon | None, subtotals: list[int], currency: str, share: Fraction
) -> list[int]:
    if coupon is None:
        return [0] * len(subtotals)
    if coupon.amount_off is None:
        rate = Fraction(coupon.percent_off or 0) / 100
        return [rounded(subtotal * rate) for subtotal in subtotals]
    # Each line takes its part of what is left, so the parts add up to the coupon exactly.
    base = sum(subtotals)
    left = min(rounded(to_minor(coupon.amount_off, currency) * share), base)
    parts = []
    for subtotal in subtotals:
        parts.append(rounded(Fraction(left * subtotal, base)) if base else 0)
        left, base = left - parts[-1], base - subtotal
    return parts
