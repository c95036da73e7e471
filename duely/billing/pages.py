"""A hosted payment page is its cycle's one open attempt."""

from datetime import timedelta

from duely.billing import attempts, renewal
from duely.billing.commands import OpenPaymentPage
from duely.billing.cycle import Cycle, CycleStatus
from duely.billing.draft import Draft
from duely.billing.effects import Kind
from duely.billing.errors import Refused
from duely.billing.outcomes import FIRST_CHECK
from duely.billing.schedule import start_no_earlier_than_now

PAGE_LIFE = timedelta(hours=1)


def open_page(draft: Draft, command: OpenPaymentPage) -> None:
    attempts.require_no_collection(draft)
    cycle = _owed_cycle(draft)
    if command.cycle not in (None, cycle.number):
        raise Refused("nothing_owed", f"Cycle {command.cycle} is not the one that is owed")
    renewal.require_collectable(cycle)
    if attempt := cycle.open_attempt:
        if attempt.withdrawn:
            raise Refused("already_processing", "An earlier payment page is being closed")
        return
    attempt = attempts.open_attempt(draft, cycle, "request" if cycle.is_overdue else "signup")
    attempt.on_page = True
    attempt.method = attempt.method.model_copy(
        update={"token": None, "mandate": None, "card": None}
    )
    attempt.check_at, attempt.give_up_at = draft.now + FIRST_CHECK, draft.now + PAGE_LIFE
    draft.note(Kind.PAGE_OPENED, f"Payment page opened for {cycle.label}", cycle)


def _owed_cycle(draft: Draft) -> Cycle:
    subscription = draft.subscription
    if subscription.method.is_manual:
        raise Refused("manual_payment", "This subscription is paid outside any gateway")
    if subscription.overdue_cycle:
        return subscription.overdue_cycle
    if subscription.method.is_missing:
        first = subscription.cycle(1)
        if first and first.status is CycleStatus.OPEN and first.open_attempt:
            return first
        start_no_earlier_than_now(draft)
        due_now = subscription.next_cycle == 1 and subscription.next_due_at <= draft.now
        if due_now and renewal.next_bill(draft).total.minor:
            return renewal.open_cycle(draft)
    raise Refused("nothing_owed", "Nothing is owed")
