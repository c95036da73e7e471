"""What is charged if nobody steps in and each charge is paid. It runs the rules that will do it."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from duely.billing import decide, events
from duely.billing.answers import Known, NotSent, Outcome, Paid
from duely.billing.commands import Change, MarkPaid
from duely.billing.money import Money
from duely.billing.orders import coverage
from duely.billing.orders.cycle import Attempt, Cycle, CycleStatus, Ticket
from duely.billing.plans.plan_change import Quote, quote
from duely.billing.subscriptions import enrolment, starting
from duely.billing.subscriptions.signup import Signup
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.timers import agenda
from duely.billing.unit_of_work import Context, UnitOfWork
from duely.billing.values import LATEST

_PAID, _CLOSED = Paid(gateway_id="forecast"), NotSent(reason="it was called off")


class Payment(NamedTuple):
    at: datetime
    total: Money
    """After the balance, so it can be nothing."""
    cycle: Cycle
    ticket: Ticket


def payments(subscription: Subscription, context: Context, real_now: datetime) -> Iterator[Payment]:
    """Leaves `subscription` as it was."""
    return _run(UnitOfWork(subscription.working_copy(), context, real_now))


def next_payment(
    subscription: Subscription, context: Context, real_now: datetime
) -> Payment | None:
    return next(payments(subscription, context, real_now), None)


def later_payments(
    subscription: Subscription, context: Context, real_now: datetime
) -> Iterator[Payment]:
    """Those after any charge that is under way."""
    collection = subscription.collection
    coming = payments(subscription, context, real_now)
    return (each for each in coming if not (collection and each.ticket == collection.ticket))


def try_change(
    subscription: Subscription, command: Change, context: Context, real_now: datetime
) -> tuple[Quote, Iterator[Payment]]:
    """What it would cost, and the payments after that. Whatever would refuse it refuses this."""
    changed = decide.decide(subscription, command, context, real_now).subscription
    work = UnitOfWork(subscription.working_copy(), context, real_now)
    starting.start_if_reached(work)
    return quote(work, command), later_payments(changed, context, real_now)


def first_payments(signup: Signup, context: Context, real_now: datetime) -> Iterator[Payment]:
    """Those of a signup, as if it were made no later than its start, and with a method."""
    signed_up_at = min(real_now, signup.start_at or real_now)
    work = enrolment.begin(signup, context, signed_up_at)
    work.subscription.method = work.subscription.method.as_if_saved()
    enrolment.charge_or_start(work, signup)
    if checkout := signup.first_cycle == "paid" and work.subscription.cycle(1):
        yield Payment(checkout.due_at, checkout.bill.total, checkout, checkout.ticket())
    yield from _run(work)


def _run(work: UnitOfWork) -> Iterator[Payment]:
    subscription = work.subscription
    subscription.clock = subscription.clock.model_copy(update={"advancing_to": None})
    while True:
        if collection := subscription.collection:
            cycle = subscription.known_cycle(collection.ticket)
            attempt = cycle.attempt(collection.ticket.attempt)
            answer = attempt and _answer_to(attempt)
            if answer is not _CLOSED:
                total = subscription.money(attempt.amount) if attempt else cycle.due
                yield Payment(work.now, total, cycle.working_copy(), collection.ticket)
            decide.apply(work, events.Answered(ticket=collection.ticket, answer=answer))
        elif awaited := _awaited_payment(subscription):
            decide.apply(work, awaited)
        else:
            step = agenda.next_step(subscription, work.policy)
            if step.at is None or step.at >= LATEST:
                return
            work.move_clock_to(step.at)
            subscription.cycles, work.effects = coverage.needed(subscription.cycles, None), []
            decide.apply(work, agenda.timer_for(step))


def _answer_to(attempt: Attempt) -> Known:
    is_unsent = attempt.outcome is Outcome.UNKNOWN and (attempt.on_page or attempt.withdrawn)
    return _CLOSED if is_unsent else _PAID


def _awaited_payment(subscription: Subscription) -> events.Event | None:
    """The good end of a debit, a manual payment or a page that is already out."""
    for cycle in subscription.cycles:
        if attempt := cycle.open_attempt:
            return events.Answered(ticket=cycle.ticket(attempt), answer=_answer_to(attempt))
        if cycle.status is CycleStatus.MANUAL:
            return MarkPaid(cycle=cycle.number, change=cycle.change)
    return None
