"""A cycle, with its attempts and refunds."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Literal

from pydantic import BaseModel

from duely.billing.answers import Decline, Outcome, RefundStatus
from duely.billing.orders.pricing import Bill
from duely.billing.payments.methods import PaymentMethod
from duely.billing.values import Value

Trigger = Literal["signup", "schedule", "request"]
"""What set a collection off. Only `request`, by a customer or staff, uses up no retry."""


Doubt = Literal["restarted", "restored"]
"""Why the gateway is asked for an earlier payment first: a lost workflow, or a restored ledger."""


LATEST_CYCLE = -1
"""Stands for the number of the last cycle that has opened."""


class CycleStatus(StrEnum):
    OPEN = auto()
    PAID = auto()
    PENDING = auto()
    MANUAL = auto()
    UNPAID = auto()
    SKIPPED = auto()
    MISSED = auto()
    WAIVED = auto()


COVERED = frozenset({CycleStatus.PAID, CycleStatus.PENDING, CycleStatus.MANUAL})
UNSETTLED = frozenset(
    {CycleStatus.OPEN, CycleStatus.PENDING, CycleStatus.MANUAL, CycleStatus.UNPAID}
)
UNRESOLVED = frozenset({Outcome.UNKNOWN, Outcome.PENDING})


class Ticket(Value):
    """Names one attempt or, where there is nothing to charge, just its cycle."""

    cycle: int
    change: int = 0
    attempt: int | None = None

    @property
    def label(self) -> str:
        return f"plan change {self.change}" if self.change else f"cycle {self.cycle}"


class Attempt(BaseModel):
    number: int
    at: datetime
    trigger: Trigger
    on_page: bool = False
    """The customer pays on the gateway's hosted page; Duely sends no charge."""
    method: PaymentMethod
    amount: int
    outcome: Outcome = Outcome.UNKNOWN
    decline: Decline | None = None
    payment_id: str | None = None
    doubt: Doubt | None = None
    withdrawn: bool = False
    """Never send this again: only look it up or void it."""
    reversal: Literal["bounced", "disputed"] | None = None
    paid_at: datetime | None = None
    check_at: datetime | None = None
    """When to ask the gateway about an open page or a pending payment."""
    give_up_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.outcome in UNRESOLVED

    @property
    def holds_money(self) -> bool:
        return self.outcome is Outcome.PAID and self.reversal is None


class Refund(BaseModel):
    number: int
    at: datetime
    attempt: int | None
    """None for a payment made outside any gateway, which staff also return by hand."""
    amount: int
    status: RefundStatus
    gateway_id: str | None = None
    origin: Literal["duely", "gateway", "shop"] = "duely"

    @property
    def stands(self) -> bool:
        """The money has gone back, or may yet."""
        return self.status is not RefundStatus.FAILED


class Dunning(BaseModel):
    decline: Decline
    failures: int = 0
    """Those that count against the customer's retries."""
    config_failures: int = 0
    retry_at: datetime | None = None
    final_at: datetime | None = None


class Cycle(BaseModel):
    number: int
    change: int = 0
    """0 for the renewal itself. A plan change's charge is kept and guarded like a cycle."""
    status: CycleStatus
    due_at: datetime
    period_start: datetime
    period_end: datetime
    bill: Bill
    round: int = 0
    """Rises each time the cycle becomes unpaid again, so its workflow gets a fresh ID."""
    ordered: bool = False
    paid_outside_at: datetime | None = None
    """Paid at checkout, or marked paid by staff."""
    chase_at: datetime | None = None
    dunning: Dunning | None = None
    attempts: list[Attempt] = []
    refunds: list[Refund] = []

    @property
    def label(self) -> str:
        return self.ticket().label

    @property
    def open_attempt(self) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.is_open), None)

    @property
    def payments(self) -> int:
        return sum(a.holds_money for a in self.attempts) + (self.paid_outside_at is not None)

    @property
    def is_overdue(self) -> bool:
        """A retry that is pending at the bank has not ended the dunning yet."""
        return self.status is CycleStatus.UNPAID or self.dunning is not None

    @property
    def is_disputed(self) -> bool:
        return any(attempt.reversal == "disputed" for attempt in self.attempts)

    @property
    def is_collectable(self) -> bool:
        """Money that the customer took back is never collected again automatically."""
        return self.status is CycleStatus.UNPAID and not self.is_disputed

    @property
    def is_live(self) -> bool:
        """Whether the rules need this cycle at hand without being told of it."""
        return self.status in UNSETTLED or self.open_attempt is not None

    @property
    def is_idle(self) -> bool:
        """Opened ahead of its time and not paid. It waits to be opened again."""
        return self.status is CycleStatus.OPEN and self.open_attempt is None

    def attempt(self, number: int | None) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.number == number), None)

    def ticket(self, attempt: Attempt | None = None) -> Ticket:
        number = attempt.number if attempt else None
        return Ticket(cycle=self.number, change=self.change, attempt=number)
