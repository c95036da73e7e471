"""Holding, cancelling and expiring."""

from datetime import datetime

from duely.billing.answers import DeclineClass, Outcome
from duely.billing.commands import Cancel
from duely.billing.effects import Kind
from duely.billing.errors import Refused
from duely.billing.orders import opening, progress
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.plans import phases
from duely.billing.subscriptions.states import Cancelling, Ended, EndReason, Hold
from duely.billing.unit_of_work import UnitOfWork

_WHY: dict[EndReason, str] = {
    "requested": "Cancelled on request",
    "unpaid": "Cancelled because a cycle stayed unpaid",
    "revoked": "Cancelled because the customer revoked the mandate",
    "incomplete": "Cancelled because the signup was never completed",
    "completed": "Expired after its last period",
}


def cancel(work: UnitOfWork, command: Cancel) -> None:
    subscription = work.subscription
    if command.undo:
        undo_cancel(work)
    elif command.now or subscription.arrears:
        end(work, "requested")
    else:
        cancel_at_period_end(work, "requested")


def cancel_at_period_end(work: UnitOfWork, reason: EndReason) -> None:
    subscription = work.subscription
    never_began = not (subscription.has_started or subscription.covered_through)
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
        work.subscription.ending = Cancelling(reason=reason)
        text = f"Will be cancelled {when}, with no further renewal"
        work.note(Kind.CANCEL_SCHEDULED, text, ends_at=ends_at, reason=reason)


def undo_cancel(work: UnitOfWork) -> None:
    subscription = work.subscription
    if not subscription.cancelling:
        raise Refused("not_cancelling", "There is no cancellation to undo")
    is_revoked = subscription.bar and subscription.bar.decline_class is DeclineClass.REVOKED
    if is_revoked or subscription.cancelling == "revoked":
        raise Refused("method_barred", "The mandate was revoked; set a new payment method instead")
    subscription.ending = None
    work.note(Kind.UPDATED, "Cancellation undone")


def require_time_left(work: UnitOfWork) -> None:
    """After an outage, a command can come ahead of the timer that ends the subscription."""
    subscription = work.subscription
    is_waiting = subscription.collection or subscription.dormant
    if subscription.cancelling and not is_waiting and subscription.entitled_until <= work.now:
        raise Refused("wrong_status", "The subscription's cancellation has taken effect")


def end_as_planned(work: UnitOfWork) -> None:
    end(work, work.subscription.cancelling or "completed")


def end(work: UnitOfWork, reason: EndReason) -> None:
    subscription = work.subscription
    opening.record_what_was_missed(work)
    with work.moving(_WHY[reason], reason=reason):
        subscription.ending = Ended(reason=reason, at=work.now)
        subscription.pause = subscription.arrears = None
    phases.drop_awaited(subscription)
    for cycle in subscription.cycles:
        never_served = cycle.status is CycleStatus.UNPAID and not subscription.has_started
        if never_served or (cycle.is_idle and not opening.has_begun(work, cycle)):
            progress.set_status(work, cycle, CycleStatus.VOID)
        cycle.dunning = None
        withdraw_attempt(work, cycle)


def hold(
    work: UnitOfWork,
    reason: str,
    *,
    cancel_after_days: int | None = None,
    after_dispute: bool = False,
) -> None:
    subscription = work.subscription
    after_dispute |= bool(subscription.arrears and subscription.arrears.after_dispute)
    if subscription.cancelling:
        end(work, subscription.cancelling)
    elif earlier := subscription.hold:
        subscription.arrears = earlier.model_copy(update={"after_dispute": after_dispute})
    elif not subscription.has_ended:
        cancel_at = (
            subscription.days_after(work.now, cancel_after_days) if cancel_after_days else None
        )
        with work.moving(f"On hold after {reason}", reason=reason, cancel_at=cancel_at):
            subscription.arrears = Hold(
                since=work.now, reason=reason, cancel_at=cancel_at, after_dispute=after_dispute
            )
        withdraw_renewal(work)


def withdraw_renewal(work: UnitOfWork) -> None:
    """Time that is paused or on hold is not billed, so neither is a cycle that has just opened."""
    if cycle := work.subscription.renewal_under_way:
        withdraw_attempt(work, cycle)


def withdraw_attempt(work: UnitOfWork, cycle: Cycle) -> None:
    """Stops a charge that is not yet answered, or an open page. If it got through, it is booked."""
    attempt = cycle.open_attempt
    if attempt and attempt.outcome is Outcome.UNKNOWN:
        attempt.withdrawn = True
        attempt.check_at = attempt.check_at and work.now
