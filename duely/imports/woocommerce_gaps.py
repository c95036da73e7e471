"""What WooCommerce's export leaves out, and only the shop can say."""

from dataclasses import dataclass, field
from typing import NamedTuple

from duely.imports.entries import Json
from duely.imports.tax_rates import TaxRate


class InShop(NamedTuple):
    subscription: Json
    orders: list[Json]


@dataclass
class Gaps:
    """The first pass over a file notes them. Whoever can ask the shop fills them in."""

    has_taxes: bool = False
    coupons: dict[str, set[str]] = field(default_factory=dict)
    """The codes on each subscription that may renew, by its ID."""

    rates: dict[str, TaxRate] = field(default_factory=dict)
    """By the tax's ID."""
    limits: dict[str, int] = field(default_factory=dict)
    discounted: dict[str, InShop] = field(default_factory=dict)
    """The subscriptions that have a coupon which is not known to last."""
