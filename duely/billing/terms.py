"""What is sold, how often and for how much."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from duely.billing.calendar import Interval
from duely.billing.errors import checked
from duely.billing.money import Amount, Currency, to_minor
from duely.billing.policy import DunningPolicy
from duely.billing.values import CycleNumber, Id, Moment, Text, Value

MAX_LINES = 100
MAX_TOTAL_MINOR = 10**14


def _at_most_100(rate: Decimal) -> Decimal:
    if rate > 100:
        raise ValueError("must be a percentage from 0 to 100")
    return rate


Percent = Annotated[Amount, AfterValidator(_at_most_100)]
Quantity = Annotated[int, Field(ge=1, le=1_000_000, strict=True)]


class Line(Value):
    name: Text
    unit_price: Amount
    quantity: Quantity = 1
    sku: Text | None = None
    product_id: Text | None = None
    """The product's ID in the shop that gets the orders."""
    tax_rate: Percent = Decimal(0)
    tax_inclusive: bool = False
    ships: bool = False


Lines = Annotated[tuple[Line, ...], Field(min_length=1, max_length=MAX_LINES)]


class Coupon(Value):
    code: Text
    percent_off: Percent | None = None
    amount_off: Amount | None = None
    currency: Currency | None = None
    """Limits the coupon to subscriptions in this currency."""
    renewals: Annotated[int, Field(ge=0, le=10_000)] | Literal["all"] = 0
    """How many cycles after the first it also discounts."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.percent_off is None) == (self.amount_off is None):
            raise ValueError("give either percent_off or amount_off")
        return self


class Terms(Value):
    currency: Currency
    interval: Interval
    lines: Lines
    shipping: Line | None = None
    coupon: Coupon | None = None
    max_cycles: CycleNumber | None = None
    end_at: Moment | None = None
    dunning: DunningPolicy | None = None
    plan: Id | None = None

    @model_validator(mode="after")
    def _fit_the_currency(self) -> Self:
        prices = {f"lines.{index}.unit_price": line for index, line in enumerate(self.lines)}
        if self.shipping:
            prices["shipping.unit_price"] = self.shipping
        total = sum(
            minor_of(field, line.unit_price, self.currency) * line.quantity
            for field, line in prices.items()
        )
        if total > MAX_TOTAL_MINOR:
            raise ValueError("lines: the total is too large")
        if coupon := self.coupon:
            if coupon.currency not in (None, self.currency):
                raise ValueError(f"coupon: it is for {coupon.currency}, not {self.currency}")
            minor_of("coupon.amount_off", coupon.amount_off or Decimal(0), self.currency)
        return self

    def but(self, **changes: object) -> "Terms":
        """A changed copy that has been checked again."""
        return checked(Terms, dict(self) | changes)


def minor_of(field: str, amount: Decimal, currency: str) -> int:
    try:
        return to_minor(amount, currency)
    except ValueError as error:
        raise ValueError(f"{field}: {error}") from None
