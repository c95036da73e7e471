"""Prices, discounts and tax: "Money" in billing-rules.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

WHOLE = Fraction(1)


def part(amount: int, of: int | Fraction, in_all: int | Fraction = 1) -> int:
    """`amount * of / in_all`, rounded half up. Nothing here is negative."""
    top, bottom = amount * of.numerator * in_all.denominator, of.denominator * in_all.numerator
    return (2 * top + bottom) // (2 * bottom) if top else 0


def shared(amount: int, weights: Sequence[int]) -> list[int]:
    parts, weight_left = [], sum(weights)
    for weight in weights:
        parts.append(part(amount, weight, weight_left))
        amount, weight_left = amount - parts[-1], weight_left - weight
    return parts


class Item(NamedTuple):
    name: str
    price: int
    quantity: int = 1
    rate: Fraction = Fraction(0)
    inclusive: bool = False
    ships: bool = False

    def net_and_tax(self, amount: int) -> tuple[int, int]:
        if self.inclusive:
            tax = part(amount, self.rate, 100 + self.rate)
            return amount - tax, tax
        return amount, part(amount, self.rate, 100)


class Coupon(NamedTuple):
    percent_off: Fraction
    amount_off: int
    renewals: int | None
    """None is all of them."""


@dataclass
class Charge:
    """One line of a bill."""

    kind: str
    item: Item
    subtotal: int
    discount: int = 0
    odd_tax: int | None = None
    """What checkout took, where the rate gives another."""

    def __post_init__(self) -> None:
        self.net, self.tax = self.net_and_tax(self.subtotal - self.discount)

    def net_and_tax(self, amount: int) -> tuple[int, int]:
        """Of its price, or of a part of that."""
        if self.odd_tax is None:
            return self.item.net_and_tax(amount)
        tax = part(self.odd_tax, amount, self.subtotal - self.discount)
        return amount - tax if self.item.inclusive else amount, tax

    def taken_as(self, total: int, tax: int) -> "Charge":
        """See "The order" in checkout.md."""
        price = total if self.item.inclusive else total - tax
        subtotal = max(self.subtotal, price)
        odd_tax = None if tax == self.item.net_and_tax(price)[1] else tax
        return Charge(self.kind, self.item, subtotal, subtotal - price, odd_tax)


def charges(items: Sequence[Item], share: Fraction, coupon: Coupon | None) -> list[Charge]:
    prices = [item.price * item.quantity for item in items]
    percent_off, off_all, _ = coupon or (0, 0, None)
    amounts_off = shared(min(off_all, sum(prices)), prices)
    found = []
    for item, price, amount_off in zip(items, prices, amounts_off, strict=True):
        billed = WHOLE if item.ships else share
        subtotal = part(price, billed)
        discount = part(amount_off, billed) + part(subtotal, percent_off, 100)
        found.append(Charge("item", item, subtotal, discount))
    return found


def whole(kind: str, item: Item | None) -> list[Charge]:
    return [Charge(kind, item, item.price * item.quantity)] if item else []
