"""What release 0.1.0 says of a subscription, for today's code to compare."""

from datetime import datetime
from typing import NamedTuple

from bench.lives.gateway import Gateway
from bench.lives.trace import Json


class Shown(NamedTuple):
    id: str
    policy: Json
    now: datetime
    gateway: Gateway
    was_rescheduled: bool
    status: str
    paid_through: datetime | None
    next_action: tuple[str, datetime | None]
    next_due_at: datetime
    balance: int
    next_total: int
    charges: list[tuple[int, int, int]]
    """Each cycle's number, change and total."""
