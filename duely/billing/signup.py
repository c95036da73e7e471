"""The signup, as a shop sends it."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from duely.billing.calendar import Interval, ZoneName
from duely.billing.customer import Address, Customer, LocaleName
from duely.billing.methods import PaymentMethod
from duely.billing.money import Currency
from duely.billing.policy import DunningPolicy
from duely.billing.terms import Coupon, Line, Lines, Terms
from duely.billing.values import CycleNumber, Id, Moment, Text, Value

Metadata = Annotated[dict[Text, Text], Field(max_length=50)]
TrialDays = Annotated[int, Field(ge=0, le=3650, strict=True)]


class Signup(Value):
    id: Id
    customer: Customer
    currency: Currency
    interval: Interval
    lines: Lines
    payment_method: PaymentMethod
    first_cycle: Literal["charge", "paid"]
    """No default, because a wrong guess charges twice. `paid`: checkout took the first payment."""
    shipping: Line | None = None
    coupon: Coupon | None = None
    timezone: ZoneName = "UTC"
    start_at: Moment | None = None
    trial_days: TrialDays | None = None
    max_cycles: CycleNumber | None = None
    end_at: Moment | None = None
    dunning: DunningPolicy | None = None
    locale: LocaleName | None = None
    billing_address: Address | None = None
    shipping_address: Address | None = None
    metadata: Metadata = {}
    test_clock: StrictBool = False

    @model_validator(mode="after")
    def _hang_together(self) -> Self:
        self.terms()
        if self.first_cycle == "paid" and self.trial_days:
            raise ValueError('first_cycle: a trial puts off the first payment, so say "charge"')
        if self.first_cycle == "paid" and self.payment_method.is_missing:
            raise ValueError("payment_method.token: needed for the renewals after a paid checkout")
        return self

    def terms(self) -> Terms:
        return Terms.model_validate(
            {name: value for name, value in self if name in Terms.model_fields}
        )
