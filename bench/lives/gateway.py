"""The gateway and the bank of one life, with their own record of the money."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime

from bench.lives.trace import Json, Key

DECLINES = ("soft", "hard", "action_required", "config", "revoked")
SILENT = "silent"
"""The charge stays in flight until a later step answers it."""


@dataclass
class Refund:
    amount: int
    status: str = "pending"


@dataclass
class Payment:
    key: Key
    attempt: int
    amount: int
    token: str | None
    at: datetime
    on_page: bool
    state: str = "open"
    """Then pending, paid, failed, bounced, disputed or lost."""
    disputes: int = 0
    came_late: bool = False
    was_altered: bool = False
    """It is for another amount than was asked."""
    at_checkout: bool = False
    is_shared: bool = False
    """Checkout took it for more than this subscription, and `amount` is its part."""
    refunds: dict[int, Refund] = field(default_factory=dict)

    @property
    def ticket(self) -> Json:
        return {"cycle": self.key[0], "change": self.key[1], "attempt": self.attempt}

    @property
    def id(self) -> str:
        return f"pay_{self.key[0]}_{self.key[1]}_{self.attempt}"

    def refunded(self, *statuses: str) -> int:
        return sum(each.amount for each in self.refunds.values() if each.status in statuses)

    def answer(self, word: str) -> Json:
        """Moves the money, and gives the answer as an adapter would."""
        self.state = word if word in ("paid", "pending") else "failed"
        if word == "not_sent":
            return {"outcome": word, "reason": "voided"}
        if word in DECLINES:
            return {"outcome": "declined", "decline": decline(word)}
        answer: Json = {"outcome": word, "gateway_id": self.id}
        if self.on_page:
            answer["saved_method"] = {"gateway": "stripe", "token": f"saved_{self.id}"}
        return answer | ({"rail": "sepa"} if word == "pending" else {})


@dataclass
class Gateway:
    payments: dict[tuple[Key, int], Payment] = field(default_factory=dict)
    answers: deque[str] = field(default_factory=deque)
    """What it says to the next charges. After those it pays."""

    @property
    def holds(self) -> int:
        return sum(
            (payment.amount if payment.state == "paid" else 0) - payment.refunded("succeeded")
            for payment in self.payments.values()
        )

    def find(self, args: Json, *states: str) -> Payment | None:
        """The latest payment of that cycle which is in one of these states."""
        key = args["cycle"], args.get("change", 0)
        found = (p for p in reversed(self.payments.values()) if p.key == key and p.state in states)
        return next(found, None)


def decline(word: str) -> Json:
    return {"decline_class": word, "code": word}
