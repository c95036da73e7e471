"""Holding, cancelling and expiring."""

from datetime import datetime

from duely.billing.answers import DeclineClass, Outcome
from duely.billing.commands import Cancel
from duely.billing.cycle import Cycle, CycleStatus
from duely.billing.draft import Draft
from duely.billing.effects import Kind
from duely.billing.errors import Refused
from duely.billing.money import Money
from duely.billing.status import OVERDUE, Move, Status
from duely.billing.subscription import EndReason, Hold

_WHY: dict[EndReason, str] = {
    "requested": "Cancelled on request",
    "unpaid": "Cancelled because a cycle stayed unpaid",
    "revoked": "Cancelled because the customer revoked the mandate",
    "incomplete": "Cancelled because no payment method was given",
    "completed": "Expired after its last period",
}


def cancel(draft: Draft, command: Cancel) -> None:
    subscription = draft.subscription
    if command.undo:
        undo_cancel(draft)
    elif command.now or subscription.status in OVERDUE:
        end(draft, "requested")
    else:
        cancel_at_period_end(draft, "requested")


def cancel_at_period_end(draft: Draft, reason: EndReason) -> None:
    subscription = draft.subscription
    never_began = subscription.status is Status.SCHEDULED and not subscription.covered_through
    if subscription.collection:
        # Whether there is one more period depends on how the charge in flight ends.
        withdraw_attempt(draft, subscription.known_cycle(subscription.collection.ticket))
        _schedule_cancel(draft, reason, "when the covered period is over", None)
    elif never_began or subscription.entitled_until <= draft.now:
        end(draft, reason)
    else:
        ends_at = subscription.entitled_until
        _schedule_cancel(draft, reason, f"on {subscription.spoken(ends_at)}", ends_at)


def _schedule_cancel(draft: Draft, reason: EndReason, when: str, ends_at: datetime | None) -> None:
    # A request outranks a revoked mandate, whose cancellation a new method would undo.
    if draft.subscription.cancelling not in (reason, "requested"):
        draft.subscription.cancelling = reason
        text = f"Will be cancelled {when}, with no further renewal"
        draft.note(Kind.CANCEL_SCHEDULED, text, ends_at=ends_at, reason=reason)


def undo_cancel(draft: Draft) -> None:
    subscription = draft.subscription
    if not subscription.cancelling:
        raise Refused("not_cancelling", "There is no cancellation to undo")
    is_revoked = subscription.bar and subscription.bar.decline_class is DeclineClass.REVOKED
    if is_revoked or subscription.cancelling == "revoked":
        raise Refused("method_barred", "The mandate was revoked; set a new payment method instead")
    subscription.cancelling = None
    draft.note(Kind.UPDATED, "Cancellation undone")


def end_as_planned(draft: Draft) -> None:
    end(draft, draft.subscription.cancelling or "completed")


def end(draft: Draft, reason: EndReason) -> None:
    subscription = draft.subscription
    text = _WHY[reason]
    if subscription.carried:
        balance = Money(minor=subscription.carried, currency=subscription.terms.currency)
        text += f", with a carried balance of {balance} left unbilled"
    draft.move(Move.EXPIRE if reason == "completed" else Move.CANCEL, text, reason=reason)
    subscription.ended_at, subscription.end_reason = draft.now, reason
    subscription.pause = subscription.hold = subscription.cancelling = None
    for cycle in subscription.cycles:
        cycle.dunning = None
        if cycle.is_idle:
            cycle.status = CycleStatus.WAIVED
        withdraw_attempt(draft, cycle)


def hold(draft: Draft, reason: str, *, cancel_after_days: int | None = None) -> None:
    subscription = draft.subscription
    if subscription.cancelling:
        end(draft, subscription.cancelling)
    elif not subscription.has_ended and not subscription.hold:
        cancel_at = cancel_after_days and subscription.days_after(draft.now, cancel_after_days)
        subscription.hold = Hold(reason=reason, cancel_at=cancel_at or None)
        draft.move(Move.HOLD, f"On hold after {reason}", **dict(subscription.hold))
        withdraw_renewal(draft)


def withdraw_renewal(draft: Draft) -> None:
    """Time that is paused or on hold is not billed, so neither is a cycle that has just opened."""
    latest = draft.subscription.cycle(draft.subscription.next_cycle - 1)
    if latest and latest.status is CycleStatus.OPEN:
        withdraw_attempt(draft, latest)


def withdraw_attempt(draft: Draft, cycle: Cycle) -> None:
    """Stops a charge that is not yet answered, or an open page. If it got through, it is booked."""
    attempt = cycle.open_attempt
    if attempt and attempt.outcome is Outcome.UNKNOWN:
        attempt.withdrawn = True
        attempt.check_at = attempt.check_at and draft.now
