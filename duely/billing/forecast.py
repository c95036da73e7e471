"""The cycles to come if every one is paid, worked out by the rules that will bill them."""

from collections.abc import Iterator
from datetime import datetime

from duely.billing.orders import renewal, settlement
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.subscriptions import enrolment
from duely.billing.subscriptions.signup import Signup
from duely.billing.unit_of_work import Context, UnitOfWork
from duely.billing.values import LATEST


def first_cycles(signup: Signup, context: Context, real_now: datetime) -> Iterator[Cycle]:
    work = enrolment.begin(signup, context, real_now)
    if signup.first_cycle == "paid":
        yield enrolment.record_checkout(work)
    yield from coming_cycles(work)


def coming_cycles(work: UnitOfWork) -> Iterator[Cycle]:
    """Changes `work`, so give it one that will not be stored."""
    subscription = work.subscription
    while subscription.has_next_cycle and subscription.next_due_at < LATEST:
        if subscription.next_cycle in subscription.skips:
            subscription.next_cycle += 1
            continue
        work.real_now = subscription.next_due_at - subscription.clock.offset
        subscription.cycles, work.effects = [], []
        cycle = renewal.open_cycle(work)
        settlement.cover(work, cycle, CycleStatus.PAID, "schedule", "Paid")
        yield cycle
