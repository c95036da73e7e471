"""The days that a report or an export covers."""

from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from pydantic import model_validator

from duely.billing.calendar import ZoneName
from duely.billing.values import Day, Value


class Period(Value):
    since: Day
    until: Day
    """The last day, which is included."""
    timezone: ZoneName = "UTC"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until < self.since:
            raise ValueError("until: must not be before since")
        return self

    @classmethod
    def month_before(cls, day: date) -> Self:
        first = day.replace(day=1)
        return cls(since=first - relativedelta(months=1), until=first - timedelta(days=1))

    @property
    def start(self) -> datetime:
        return midnight(self.since, self.timezone)

    @property
    def end(self) -> datetime:
        return midnight(self.until + timedelta(days=1), self.timezone)


def midnight(day: date, zone: str = "UTC") -> datetime:
    return datetime.combine(day, time(), ZoneInfo(zone))
