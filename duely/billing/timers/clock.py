"""A subscription's time: real time, plus an offset where it has a test clock."""

from datetime import datetime, timedelta

from duely.billing.values import EARLIEST, Value


class Clock(Value):
    is_test: bool = False
    offset: timedelta = timedelta(0)
    advancing_to: datetime | None = None

    def reading(self, real_now: datetime) -> datetime:
        return (real_now + self.offset).replace(microsecond=0)

    def real_time_of(self, moment: datetime) -> datetime:
        """A moment that the clock is being moved past is due at once."""
        if self.advancing_to and moment <= self.advancing_to:
            return EARLIEST
        return moment - self.offset
