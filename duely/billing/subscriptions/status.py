"""A subscription's statuses, and the one table of legal moves between them."""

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


class Move(StrEnum):
    START = auto()
    START_TRIAL = auto()
    COVER = auto()
    DECLINE = auto()
    HOLD = auto()
    RECOVER = auto()
    PAUSE = auto()
    RESUME = auto()
    RESUME_TRIAL = auto()
    CANCEL = auto()
    EXPIRE = auto()


ENDED = frozenset({Status.CANCELLED, Status.EXPIRED})
OPEN = frozenset(Status) - ENDED
RUNNING = frozenset({Status.TRIALING, Status.ACTIVE})
OVERDUE = frozenset({Status.PAST_DUE, Status.ON_HOLD})

MOVES: dict[Move, tuple[frozenset[Status], Status]] = {
    Move.START: (frozenset({Status.SCHEDULED}), Status.ACTIVE),
    Move.START_TRIAL: (frozenset({Status.SCHEDULED}), Status.TRIALING),
    Move.COVER: (RUNNING, Status.ACTIVE),
    Move.DECLINE: (RUNNING | {Status.PAUSED}, Status.PAST_DUE),
    Move.HOLD: (OPEN, Status.ON_HOLD),
    Move.RECOVER: (OVERDUE, Status.ACTIVE),
    Move.PAUSE: (RUNNING, Status.PAUSED),
    Move.RESUME: (frozenset({Status.PAUSED}), Status.ACTIVE),
    Move.RESUME_TRIAL: (frozenset({Status.PAUSED}), Status.TRIALING),
    Move.CANCEL: (OPEN, Status.CANCELLED),
    Move.EXPIRE: (RUNNING | {Status.PAUSED}, Status.EXPIRED),
}


def after(status: Status, move: Move) -> Status | None:
    """Where the move leads from this status, or None if it is not legal."""
    sources, target = MOVES[move]
    return target if status in sources else None
