"""The one entrance to the rules: (subscription, event, policy, now) to a decision."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from duely.billing import (
    commands,
    details,
    dunning,
    ending,
    enrolment,
    events,
    imported,
    outcomes,
    pages,
    plan_change,
    plan_credits,
    refunds,
    reminders,
    renewal,
    rentals,
    revenue,
    reversals,
    safeguards,
    saved_method,
    schedule,
    settlement,
    steps,
    time_travel,
    upcoming,
)
from duely.billing.agenda import standing_of
from duely.billing.draft import Context, Draft
from duely.billing.effects import Effect, Kind
from duely.billing.errors import Problem, Refused
from duely.billing.signup import Signup
from duely.billing.subscription import Subscription

_ALLOWED_AFTER_THE_END = {
    "mark_paid",
    "bill_missed",
    "waive",
    "settle",
    "refund",
    "settle_refund",
    "return",
    "advance",
    "activate",
}
_ALLOWED_WHILE_DORMANT = {"activate", "advance", "cancel", "set_method", "update"}
_ALWAYS_THE_CUSTOMERS = {"open_page"}


@dataclass(frozen=True)
class Decision:
    subscription: Subscription
    effects: list[Effect]
    standing: steps.Standing
    remind_at: datetime | None


def sign_up(signup: Signup, context: Context, real_now: datetime) -> Decision:
    return conclude(enrolment.enrol(signup, context, real_now))


def decide(
    subscription: Subscription, event: events.Event, context: Context, real_now: datetime
) -> Decision:
    """Leaves `subscription` as it was. Raises DuelyError where a command is not allowed."""
    draft = Draft(subscription.model_copy(deep=True), context, real_now)
    if isinstance(event, events.RemindersDue):
        # No workflow is told of this, so the revision that it knows stays the latest.
        return _decision(draft)
    if isinstance(event, events.Timer):
        time_travel.go_to_next_instant(draft)
    renewal.start_if_reached(draft)
    plan_credits.grant_what_is_owed(draft)
    if isinstance(event, commands.BaseCommand):
        _require_allowed(draft, event)
        _obey(draft, event)
    else:
        _react(draft, event)
    return conclude(draft)


def record_refusal(
    subscription: Subscription, what: str, problem: Problem, context: Context, real_now: datetime
) -> Decision:
    """A signal's sender gets no answer, so the timeline has to give it."""
    draft = Draft(subscription.model_copy(deep=True), context, real_now)
    draft.note(Kind.REFUSED, f"Refused {what}: {problem.message}", code=problem.code)
    return conclude(draft)


def conclude(draft: Draft) -> Decision:
    plan_credits.grant_what_is_owed(draft)
    rentals.keep_reserved(draft)
    revenue.count(draft)
    time_travel.arrive_if_nothing_is_due(draft)
    draft.subscription.revision += 1
    return _decision(draft)


def _decision(draft: Draft) -> Decision:
    reminders.send_due(draft)
    reminder = reminders.next_reminder(draft)
    standing = standing_of(draft.subscription, draft.policy)
    return Decision(draft.subscription, draft.effects, standing, reminder.at if reminder else None)


def _require_allowed(draft: Draft, command: commands.Command) -> None:
    subscription, name = draft.subscription, command.type.replace("_", " ")
    for_customers = draft.policy.customer_commands | _ALWAYS_THE_CUSTOMERS
    if command.actor == commands.CUSTOMER and command.type not in for_customers:
        raise Refused("not_allowed", f"Customers may not {name} here")
    if subscription.dormant and command.type not in _ALLOWED_WHILE_DORMANT:
        raise Refused("dormant", f"Cannot {name}: the subscription is imported and not activated")
    if subscription.has_ended and command.type not in _ALLOWED_AFTER_THE_END:
        raise Refused("wrong_status", f"Cannot {name}: the subscription is {subscription.status}")


def _obey(draft: Draft, command: commands.Command) -> None:
    match command:
        case commands.RenewNow():
            renewal.renew_now(draft, command)
        case commands.Pause():
            schedule.pause(draft, command)
        case commands.Resume():
            schedule.resume(draft)
        case commands.Cancel():
            ending.cancel(draft, command)
        case commands.Skip():
            schedule.skip(draft, command)
        case commands.Reschedule():
            schedule.reschedule(draft, command)
        case commands.SetMethod():
            saved_method.set_method(draft, command)
        case commands.Update():
            details.update(draft, command)
        case commands.Change():
            plan_change.change(draft, command)
        case commands.Reprice():
            upcoming.reprice(draft, command)
        case commands.HandOut():
            rentals.hand_out(draft)
        case commands.TakeBack():
            rentals.take_back(draft)
        case commands.MarkPaid():
            settlement.mark_paid(draft, command)
        case commands.Waive():
            settlement.waive(draft, command)
        case commands.BillMissed():
            renewal.bill_missed(draft, command)
        case commands.Settle():
            outcomes.settle(draft, command)
        case commands.RefundPayment():
            refunds.refund(draft, command)
        case commands.SettleRefund():
            refunds.settle(draft, command)
        case commands.OpenPaymentPage():
            pages.open_page(draft, command)
        case commands.Advance():
            time_travel.advance(draft, command)
        case commands.Activate():
            imported.activate(draft, command)
        case commands.SignUp() | commands.Sync():
            pass
        case _:
            assert_never(command)


def _react(draft: Draft, event: events.Happening) -> None:
    def when_due(waiting_for: tuple[type[steps.Wait], ...], rule: Callable[[Draft], None]) -> None:
        step = standing_of(draft.subscription, draft.policy).step
        if isinstance(step, waiting_for) and step.at and step.at <= draft.now:
            rule(draft)

    match event:
        case events.RenewalDue():
            renewal.renew_if_due(draft, "schedule")
        case events.RetryDue():
            when_due((steps.SoftDecline,), renewal.retry_due)
        case events.GraceOver():
            when_due((steps.HardDecline, steps.ActionRequired), dunning.grace_over)
        case events.HoldOver():
            when_due((steps.OnHold,), lambda draft: ending.end(draft, "unpaid"))
        case events.PauseOver():
            when_due((steps.Paused,), schedule.resume)
        case events.EndReached():
            when_due((steps.Ended,), ending.end_as_planned)
        case events.ChoreDue():
            settlement.chase_manual_payments(draft)
        case events.Checked():
            outcomes.checked(draft, event.ticket, event.answer)
        case events.InDoubt():
            safeguards.cast_doubt(draft, event.doubt)
        case events.PaymentFound():
            outcomes.found(draft, event.cycle, event.answer)
        case events.AskAgain():
            safeguards.ask_again(draft)
        case events.Answered():
            outcomes.answered(draft, event.ticket, event.answer)
        case events.Unanswered():
            outcomes.unanswered(draft, event.ticket)
        case events.Reversed():
            reversals.reversed_(draft, event)
        case events.RefundReported():
            refunds.refund_reported(draft, event)
        case events.CardUpdated():
            saved_method.card_updated(draft, event)
        case events.MandateRevoked():
            saved_method.mandate_revoked(draft, event)
        case _:
            assert_never(event)
