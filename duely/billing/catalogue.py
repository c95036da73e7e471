"""Plans, coupons and rental items, and what a plan costs a given customer."""

from collections import Counter
from collections.abc import Hashable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from duely.billing.calendar import Interval
from duely.billing.errors import InvalidInput, Refused, checked
from duely.billing.money import Amount, Currency, rounded, to_major, to_minor
from duely.billing.policy import DunningPolicy
from duely.billing.terms import (
    Allowance,
    BillingDay,
    Coupon,
    Percent,
    Rental,
    Terms,
    TrialDays,
    minor_of,
    require_monthly,
)
from duely.billing.values import CycleNumber, Id, Text, Value

MAX_ENTRIES = 10_000


def _require_unique(field: str, keys: Iterable[Hashable]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"{field}: {key} is given twice")


class _Priced(Value):
    currency: Currency
    amount: Amount

    @model_validator(mode="after")
    def _fit_the_currency(self) -> Self:
        for field, value in self:
            if isinstance(value, Decimal):
                minor_of(field, value, self.currency)
        return self


class Price(_Priced):
    group: Id | None = None
    """The customer group that it is for. A price without one is for everyone else."""
    signup_fee: Amount | None = None


class RentalRate(_Priced):
    interval: Interval


class Item(Value):
    id: Id
    name: Text
    stock: Annotated[int, Field(ge=0, le=10_000_000, strict=True)]
    turnover_days: Annotated[int, Field(ge=0, le=365, strict=True)] = 0
    """How long a unit needs between two customers."""
    rates: tuple[RentalRate, ...] = ()

    @model_validator(mode="after")
    def _one_rate_each(self) -> Self:
        _require_unique("rates", (f"{r.interval.simplest} in {r.currency}" for r in self.rates))
        return self


class RentalRule(Value):
    """The price is the item's rate for one period less a discount, unless it is fixed here."""

    item: Id
    percent_off: Percent = Decimal(0)
    fixed: tuple[Price, ...] = ()


class Plan(Value):
    id: Id
    name: Text
    interval: Interval
    prices: tuple[Price, ...] = ()
    renewal_price: Literal["locked", "current"] = "locked"
    sku: Text | None = None
    product_id: Text | None = None
    tax_rate: Percent = Decimal(0)
    tax_inclusive: bool = False
    ships: bool = False
    trial_days: TrialDays | None = None
    max_cycles: CycleNumber | None = None
    billing_day: BillingDay | None = None
    dunning: DunningPolicy | None = None
    rental: RentalRule | None = None
    allowance: Allowance | None = None
    switch_to: tuple[Id, ...] = ()
    """The plans that a customer on this one may change to unaided."""
    retired: bool = False
    """It takes no new subscribers, and those that it has renew as before."""

    @model_validator(mode="after")
    def _hang_together(self) -> Self:
        if not (self.prices or self.rental):
            raise ValueError("prices: give at least one")
        _require_unique("prices", (f"{p.currency} for {p.group or 'all'}" for p in self.prices))
        require_monthly(self.billing_day, self.interval)
        return self


class Catalogue(Value):
    """A whole catalogue, or just the entries that one decision needs."""

    plans: Annotated[tuple[Plan, ...], Field(max_length=MAX_ENTRIES)] = ()
    coupons: Annotated[tuple[Coupon, ...], Field(max_length=MAX_ENTRIES)] = ()
    items: Annotated[tuple[Item, ...], Field(max_length=MAX_ENTRIES)] = ()

    @model_validator(mode="after")
    def _unique_ids(self) -> Self:
        _require_unique("plans", (plan.id for plan in self.plans))
        _require_unique("coupons", (coupon.code.upper() for coupon in self.coupons))
        _require_unique("items", (item.id for item in self.items))
        return self

    def plan(self, id: str) -> Plan:
        if plan := next((plan for plan in self.plans if plan.id == id), None):
            return plan
        raise InvalidInput(f"plan: the catalogue has no plan {id}")

    def item(self, id: str) -> Item:
        if item := next((item for item in self.items if item.id == id), None):
            return item
        raise InvalidInput(f"item: the catalogue has no item {id}")

    def coupon(self, code: str) -> Coupon:
        if coupon := next((c for c in self.coupons if c.code.upper() == code.upper()), None):
            return coupon
        raise InvalidInput("coupon: the catalogue has no such code")

    def terms(
        self,
        plan_id: str,
        *,
        currency: str | None,
        group: str | None,
        quantity: int = 1,
        interval: Interval | None = None,
    ) -> Terms:
        """Today's terms. A plan that cannot be priced is refused, and never billed at zero."""
        plan = self.plan(plan_id)
        interval, currency = interval or plan.interval, currency or self._only_currency(plan)
        price = _price_for(plan.prices, currency, group)
        rental = None
        if plan.rental:
            item = self.item(plan.rental.item)
            amount = _rental_price(plan.rental, item, interval, currency, group)
            rental = Rental(item=item.id, quantity=quantity, turnover_days=item.turnover_days)
        elif price and interval.simplest == plan.interval.simplest:
            amount = price.amount
        else:
            raise Refused("no_price", f"Plan {plan.id} has no price in {currency} for {interval}")

        taxed = {"tax_rate": plan.tax_rate, "tax_inclusive": plan.tax_inclusive}
        sold = {"sku": plan.sku, "product_id": plan.product_id, "ships": plan.ships}
        fee = price.signup_fee if price else None
        return checked(
            Terms,
            {
                "plan": plan.id,
                "currency": currency,
                "interval": interval,
                "lines": [
                    {"name": plan.name, "unit_price": amount, "quantity": quantity} | taxed | sold
                ],
                "signup_fee": {"name": "Signup fee", "unit_price": fee} | taxed if fee else None,
                "renewal_price": plan.renewal_price,
                "max_cycles": plan.max_cycles,
                "billing_day": plan.billing_day,
                "dunning": plan.dunning,
                "allowance": plan.allowance,
                "rental": rental,
            },
        )

    def _only_currency(self, plan: Plan) -> str:
        priced: Iterable[_Priced] = plan.prices
        if plan.rental:
            priced = plan.rental.fixed or self.item(plan.rental.item).rates
        currencies = sorted({price.currency for price in priced})
        if not currencies:
            raise Refused("no_price", f"Plan {plan.id} has no rental rates to be priced from")
        if len(currencies) > 1:
            raise InvalidInput(
                f"currency: plan {plan.id} is sold in {', '.join(currencies)}; choose"
            )
        return currencies[0]


def _price_for(prices: Iterable[Price], currency: str, group: str | None) -> Price | None:
    by_group = {price.group: price for price in prices if price.currency == currency}
    return by_group.get(group) or by_group.get(None)


def _rental_price(
    rule: RentalRule, item: Item, interval: Interval, currency: str, group: str | None
) -> Decimal:
    wanted = (interval.simplest, currency)
    rate = next((r for r in item.rates if (r.interval.simplest, r.currency) == wanted), None)
    if rate is None:
        raise Refused("no_price", f"{item.id} has no rental rate in {currency} for {interval}")
    if fixed := _price_for(rule.fixed, currency, group):
        return fixed.amount
    share = 1 - Fraction(rule.percent_off) / 100
    return to_major(rounded(to_minor(rate.amount, currency) * share), currency)
