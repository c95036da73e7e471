"""Where a subscription is in its life."""

from enum import StrEnum, auto


class Status(StrEnum):
    SCHEDULED = auto()
    TRIALING = auto()
    ACTIVE = auto()
    PAST_DUE = auto()
    ON_HOLD = auto()
    PAUSED = auto()
    CANCELLED = auto()
    EXPIRED = auto()

    @property
    def words(self) -> str:
        return self.replace("_", " ")


ENDED = frozenset({Status.CANCELLED, Status.EXPIRED})
OPEN = frozenset(Status) - ENDED
RUNNING = frozenset({Status.TRIALING, Status.ACTIVE})
OVERDUE = frozenset({Status.PAST_DUE, Status.ON_HOLD})
