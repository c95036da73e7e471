"""Due dates and periods: "Calendar" in billing-rules.md."""

from calendar import monthrange
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bench.lives.reference.money import WHOLE

_SECOND = timedelta(seconds=1)


class Interval(NamedTuple):
    months: int
    days: int

    @staticmethod
    def of(text: str) -> "Interval":
        count, unit = text.split()
        units = {"day": (0, 1), "week": (0, 7), "month": (1, 0), "year": (12, 0)}
        months, days = units[unit.removesuffix("s")]
        return Interval(months * int(count), days * int(count))

    @property
    def half_in_days(self) -> int:
        return int((self.months * 365.25 / 12 + self.days) / 2)


class Span(NamedTuple):
    start: datetime
    end: datetime

    @property
    def seconds(self) -> int:
        return max(0, (self.end - self.start) // _SECOND)

    def within(self, other: "Span") -> "Span":
        return Span(max(self.start, other.start), min(self.end, other.end))

    def share_of(self, other: "Span") -> Fraction:
        return Fraction(self.within(other).seconds, other.seconds)


class Date(NamedTuple):
    """A due date that remembers the day and time of day which a short month or a clock hides."""

    at: datetime
    wall: datetime
    day: int

    @staticmethod
    def of(at: datetime, zone: ZoneInfo) -> "Date":
        wall = at.astimezone(zone)
        return Date(at, wall, wall.day)

    def plus(self, interval: Interval, times: int = 1) -> "Date":
        wall = self.wall + timedelta(days=interval.days * times)
        if interval.months:
            year, month = divmod(wall.year * 12 + wall.month - 1 + interval.months * times, 12)
            wall = wall.replace(year, month + 1, min(self.day, monthrange(year, month + 1)[1]))
        return Date(wall.astimezone(UTC), wall, self.day if interval.months else wall.day)

    def plus_days(self, days: int) -> "Date":
        return self.plus(Interval(0, days))

    def on_day(self, day: int) -> "Date":
        """The first such day of a month, from this date on."""
        if self.wall.day == min(day, monthrange(self.wall.year, self.wall.month)[1]):
            return self._replace(day=day)
        return self._replace(day=day).plus(MONTH, 0 if self.wall.day < day else 1)

    def first_from(self, at: datetime, interval: Interval) -> "Date":
        date = self
        while date.at < at:
            date = date.plus(interval)
        return date


MONTH = Interval(1, 0)


def share_until(end: Date, start: datetime, interval: Interval) -> Fraction:
    """How many intervals there are, counted back from the end."""
    share = Fraction(0)
    while (before := end.plus(interval, -1)).at >= start:
        share, end = share + WHOLE, before
    return share + Span(start, end.at).share_of(Span(before.at, end.at))
