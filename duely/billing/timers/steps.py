"""What a subscription waits for next. The rules supply the dates and the workflow keeps them."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from duely.billing.answers import Decline
from duely.billing.orders.cycle import Ticket
from duely.billing.subscriptions.status import Status
from duely.billing.timers.clock import Clock
from duely.billing.values import Value


class Wait(Value):
    at: datetime | None
    """On the subscription's clock. None where no timer ends the wait."""
    summary: str
    """For a support agent: it labels the timer in the Temporal UI."""


class Renew(Wait):
    step: Literal["renew"] = "renew"


class SoftDecline(Wait):
    step: Literal["soft_decline"] = "soft_decline"


class HardDecline(Wait):
    step: Literal["hard_decline"] = "hard_decline"


class ActionRequired(Wait):
    step: Literal["action_required"] = "action_required"


class Collect(Value):
    """What a `Cycle` workflow is to carry out."""

    ticket: Ticket
    round: int
    gateway: str
    summary: str
    watch: timedelta
    is_awaited: bool
    """A person asked for it, and waits for the answer."""


class AwaitGateway(Wait):
    step: Literal["await_gateway"] = "await_gateway"
    collect: Collect | None
    """None while a retry is pending at the bank."""


class OnHold(Wait):
    step: Literal["on_hold"] = "on_hold"


class Paused(Wait):
    step: Literal["paused"] = "paused"


class Ended(Wait):
    """`at` is set until the last covered period has run out."""

    step: Literal["ended"] = "ended"


Step = Renew | SoftDecline | HardDecline | ActionRequired | AwaitGateway | OnHold | Paused | Ended


class Errand(Wait):
    """Something that the rules do by themselves once its time has come."""

    chore: Literal["errand"] = "errand"
    at: datetime


class Check(Wait):
    chore: Literal["check"] = "check"
    at: datetime
    ticket: Ticket
    gateway: str
    give_up: bool


Chore = Errand | Check
"""What falls due on the side while the step waits."""


class Standing(Value):
    """All that a workflow knows of its subscription: IDs, amounts and dates."""

    revision: int
    status: Status
    customer: str
    timezone: str
    paid_through: datetime | None
    step: Annotated[Step, Field(discriminator="step")]
    chore: Annotated[Chore, Field(discriminator="chore")] | None
    clock: Clock
    last_decline: Decline | None
    working: bool
    """A charge is under way, or a test clock is still moving."""

    @property
    def next_action_at(self) -> datetime | None:
        return self.step.at

    @property
    def wake_at(self) -> datetime | None:
        waits = (self.step, self.chore)
        return min((wait.at for wait in waits if wait and wait.at), default=None)
