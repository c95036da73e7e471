"""Holding, cancelling and expiring."""

from datetime import datetime

from duely.billing.answers import DeclineClass, Outcome
from duely.billing.commands import Cancel
from duely.billing.effects import Kind
from duely.billing.errors import Refused
from duely.billing.money import Money
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.subscriptions.status import OVERDUE, Move, Status
from duely.billing.subscriptions.subscription import EndReason, Hold
from duely.billing.unit_of_work import UnitOfWork

_WHY: dict[EndReason, str] = {
    "requested": "Cancelled on request",
    "unpaid": "Cancelled because a cycle stayed unpaid",
    "revoked": "Cancelled because the customer revoked the mandate",
    "incomplete": "Cancelled because no payment method was given",
    "completed": "Expired after its last period",
}


def cancel(work: UnitOfWork, command: Cancel) -> None:
    subscription = work.subscription
    if command.undo:
        undo_cancel(work)
    elif command.now or subscription.status in OVERDUE:
        end(work, "requested")
    else:
        cancel_at_period_end(work, "requested")


def cancel_at_period_end(work: UnitOfWork, reason: EndReason) -> None:
    subscription = work.subscription
    never_began = subscription.status is Status.SCHEDULED and not subscription.covered_through
    if subscription.collection:
        # Whether there is one more period depends on how the charge in flight ends.
        withdraw_attempt(work, subscription.known_cycle(subscription.collection.ticket))
        _schedule_cancel(work, reason, "when the covered period is over", None)
    elif never_began or subscription.entitled_until <= work.now:
        end(work, reason)
    else:
        ends_at = subscription.entitled_until
        _schedule_cancel(work, reason, f"on {subscription.spoken(ends_at)}", ends_at)


def _schedule_cancel(
    work: UnitOfWork, reason: EndReason, when: str, ends_at: datetime | None
) -> None:
    # A request outranks a revoked mandate, whose cancellation a new method would undo.
    if work.subscription.cancelling not in (reason, "requested"):
        work.subscription.cancelling = reason
        text = f"Will be cancelled {when}, with no further renewal"
        work.note(Kind.CANCEL_SCHEDULED, text, ends_at=ends_at, reason=reason)


def undo_cancel(work: UnitOfWork) -> None:
    subscription = work.subscription
    if not subscription.cancelling:
        raise Refused("not_cancelling", "There is no cancellation to undo")
    is_revoked = subscription.bar and subscription.bar.decline_class is DeclineClass.REVOKED
    if is_revoked or subscription.cancelling == "revoked":
        raise Refused("method_barred", "The mandate was revoked; set a new payment method instead")
    subscription.cancelling = None
    work.note(Kind.UPDATED, "Cancellation undone")


def end_as_planned(work: UnitOfWork) -> None:
    end(work, work.subscription.cancelling or "completed")


def end(work: UnitOfWork, reason: EndReason) -> None:
    subscription = work.subscription
    text = _WHY[reason]
    if subscription.carried:
        balance = Money(minor=subscription.carried, currency=subscription.terms.currency)
        text += f", with a carried balance of {balance} left unbilled"
    work.move(Move.EXPIRE if reason == "completed" else Move.CANCEL, text, reason=reason)
    subscription.ended_at, subscription.end_reason = work.now, reason
    subscription.pause = subscription.hold = subscription.cancelling = None
    for cycle in subscription.cycles:
        cycle.dunning = None
        if cycle.is_idle:
            cycle.status = CycleStatus.WAIVED
        withdraw_attempt(work, cycle)


def hold(work: UnitOfWork, reason: str, *, cancel_after_days: int | None = None) -> None:
    subscription = work.subscription
    if subscription.cancelling:
        end(work, subscription.cancelling)
    elif not subscription.has_ended and not subscription.hold:
        cancel_at = cancel_after_days and subscription.days_after(work.now, cancel_after_days)
        subscription.hold = Hold(reason=reason, cancel_at=cancel_at or None)
        work.move(Move.HOLD, f"On hold after {reason}", **dict(subscription.hold))
        withdraw_renewal(work)


def withdraw_renewal(work: UnitOfWork) -> None:
    """Time that is paused or on hold is not billed, so neither is a cycle that has just opened."""
    latest = work.subscription.cycle(work.subscription.next_cycle - 1)
    if latest and latest.status is CycleStatus.OPEN:
        withdraw_attempt(work, latest)


def withdraw_attempt(work: UnitOfWork, cycle: Cycle) -> None:
    """Stops a charge that is not yet answered, or an open page. If it got through, it is booked."""
    attempt = cycle.open_attempt
    if attempt and attempt.outcome is Outcome.UNKNOWN:
        attempt.withdrawn = True
        attempt.check_at = attempt.check_at and work.now
