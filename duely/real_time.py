"""The time by the database's clock, so that one machine's wrong clock reaches no record.

Between readings it runs on the monotonic clock, which nobody can set.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

TRUSTED_SECONDS = 300
NOISE_SECONDS = 0.25
"""A smaller difference may be only the time that a reading took."""


@dataclass
class _Reading:
    zero: float
    """When the monotonic clock stood at 0, by the database."""
    host_zero: float
    """The same by this machine, which moves if its clock is set or it is suspended."""
    taken_at: float


def _host_zero() -> float:
    return time.time() - time.monotonic()


_latest = _Reading(_host_zero(), _host_zero(), taken_at=-TRUSTED_SECONDS)


def now() -> datetime:
    return datetime.fromtimestamp(_latest.zero + time.monotonic(), UTC)


def seconds() -> int:
    """Since 1970, as signatures give the time."""
    return int(now().timestamp())


def needs_reading() -> bool:
    is_old = time.monotonic() - _latest.taken_at >= TRUSTED_SECONDS
    return is_old or abs(_host_zero() - _latest.host_zero) > NOISE_SECONDS


def take(reading: datetime) -> None:
    zero = reading.timestamp() - time.monotonic()
    if abs(zero - _latest.zero) > NOISE_SECONDS:
        _latest.zero = zero
    _latest.host_zero, _latest.taken_at = _host_zero(), time.monotonic()
