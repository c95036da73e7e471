"""How far to move a test clock, a subscription's or an allowance's."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from duely.billing.calendar import days_after, spoken
from duely.billing.errors import InvalidInput
from duely.billing.values import LATEST, Moment, Value


class ClockMove(Value):
    model_config = ConfigDict(use_attribute_docstrings=True)

    days: Annotated[int, Field(ge=0, le=36_600, strict=True)] | None = None
    """How far to move the clock."""
    to: Moment | None = None
    """Where to move it, in place of days."""

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if (self.days is None) == (self.to is None):
            raise ValueError("days: give either days or to")
        return self

    def target(self, start: datetime, zone: str) -> datetime:
        target = self.to or days_after(start, self.days or 0, zone)
        if target < start:
            raise InvalidInput(f"to: the clock is already at {spoken(start, zone)}")
        if target >= LATEST:
            raise InvalidInput(f"days: the clock cannot pass the year {LATEST.year}")
        return target
