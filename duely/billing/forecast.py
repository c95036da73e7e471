"""The cycles to come if every one is paid, worked out by the rules that will bill them."""

from collections.abc import Iterator
from datetime import datetime

from duely.billing import enrolment, renewal, settlement
from duely.billing.cycle import Cycle, CycleStatus
from duely.billing.draft import Context, Draft
from duely.billing.signup import Signup
from duely.billing.values import LATEST


def first_cycles(signup: Signup, context: Context, real_now: datetime) -> Iterator[Cycle]:
    draft = enrolment.draft_of(signup, context, real_now)
    if signup.first_cycle == "paid":
        yield enrolment.record_checkout(draft)
    yield from coming_cycles(draft)


def coming_cycles(draft: Draft) -> Iterator[Cycle]:
    """Uses the draft up, so give it one that will not be stored."""
    subscription = draft.subscription
    while subscription.has_next_cycle and subscription.next_due_at < LATEST:
        if subscription.next_cycle in subscription.skips:
            subscription.next_cycle += 1
            continue
        draft.real_now = subscription.next_due_at - subscription.clock.offset
        subscription.cycles, draft.effects = [], []
        cycle = renewal.open_cycle(draft)
        settlement.cover(draft, cycle, CycleStatus.PAID, "schedule", "Paid")
        yield cycle
