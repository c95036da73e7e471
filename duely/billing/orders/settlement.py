"""A cycle becomes covered or is forgiven, and the subscription recovers."""

from datetime import datetime, timedelta
from fractions import Fraction

from duely.billing.allowances import plan_grants
from duely.billing.answers import DeclineClass
from duely.billing.calendar import Anchor, local
from duely.billing.commands import MarkPaid, Waive
from duely.billing.effects import AlertKind, Kind, PlaceOrder
from duely.billing.errors import Refused
from duely.billing.money import rounded
from duely.billing.orders.cycle import COVERED, Cycle, CycleStatus, Ticket, Trigger
from duely.billing.payments import dunning
from duely.billing.payments.attempts import require_no_collection
from duely.billing.plans import phases
from duely.billing.subscriptions import ending
from duely.billing.subscriptions.status import Move
from duely.billing.subscriptions.subscription import HeldCredit, Subscription
from duely.billing.unit_of_work import UnitOfWork

_UNPAID_COVER = (CycleStatus.PENDING, CycleStatus.MANUAL)
_AWAITING = (CycleStatus.MANUAL, CycleStatus.UNPAID)


def cover(work: UnitOfWork, cycle: Cycle, status: CycleStatus, trigger: Trigger, text: str) -> None:
    """Makes a cycle paid, pending or manual, with its one order."""
    subscription = work.subscription
    stays_in_dunning = status is CycleStatus.PENDING and cycle.dunning is not None
    recovered = cycle.is_overdue and not stays_in_dunning
    was_waived = cycle.status is CycleStatus.WAIVED
    if recovered and _buys_a_fresh_period(work, cycle):
        _move_period_to_now(work, cycle)
    is_new_period = not cycle.change and cycle.status not in COVERED
    if trigger != "signup" and (recovered or is_new_period):
        subscription.last_covered_at = work.now
    _close(work, cycle, status)
    if status is CycleStatus.MANUAL:
        owed_from = max(work.now, cycle.due_at)
        cycle.chase_at = subscription.days_after(owed_from, work.policy.manual_due_days)

    kind = Kind(f"cycle.{status}")
    work.note(kind, text, cycle, trigger=trigger, recovered=recovered, pay_by=cycle.chase_at)
    if not cycle.ordered:
        cycle.ordered = True
        if cycle.change:
            _complete_change(work, cycle)
        if subscription.terms.rental:
            days = (
                local(at, subscription.timezone).date()
                for at in (cycle.period_start, cycle.period_end)
            )
            cycle.bill = cycle.bill.booked(*days)
        if not was_waived:
            _count_as_billed(subscription, cycle)
        at_checkout = trigger == "signup" and cycle.paid_outside_at is not None
        work.effects.append(PlaceOrder(work.now, cycle, at_checkout))
    if work.can(Move.COVER):
        work.move(Move.COVER, "Active: the trial is over")
    _recover(work)


def _count_as_billed(subscription: Subscription, cycle: Cycle) -> None:
    """Its carried balance, signup fee and use of a coupon go on no later bill."""
    subscription.carried -= cycle.bill.carried
    is_in_turn = cycle.number == subscription.next_cycle - 1
    uses_an_offer = any(line.discount or line.kind == "fee" for line in cycle.bill.lines)
    if not cycle.change and (is_in_turn or uses_an_offer):
        subscription.cycles_ordered += 1


def _close(work: UnitOfWork, cycle: Cycle, status: CycleStatus) -> None:
    subscription = work.subscription
    if cycle.status is CycleStatus.MISSED:
        work.clear_alert(AlertKind.MISSED_CYCLE, cycle)
    elif cycle.status in _AWAITING:
        work.clear_alert(AlertKind.MANUAL_OVERDUE, cycle)
        work.clear_alert(AlertKind.DISPUTE, cycle)
        if subscription.has_ended:
            work.clear_alert(AlertKind.UNPAID_AFTER_END, cycle)
    cycle.status, cycle.chase_at = status, None
    if status is not CycleStatus.PENDING:
        dunning.end_dunning(work, cycle, mended=status is CycleStatus.PAID)
        ending.withdraw_attempt(work, cycle)
    if status is CycleStatus.WAIVED and subscription.has_ended:
        return
    if cycle.change:
        # One that started a period of its own has paid for it.
        if status not in _UNPAID_COVER and subscription.has_own_period(cycle):
            subscription.paid_through = max(
                subscription.paid_through or cycle.period_end, cycle.period_end
            )
        return
    subscription.next_cycle = max(subscription.next_cycle, cycle.number + 1)
    if not subscription.has_own_period(cycle):
        return
    end = cycle.period_end
    if subscription.covered_through is None or subscription.covered_through < cycle.period_start:
        plan_grants.count_from(subscription, cycle.period_start)
    if subscription.covered_through is None or subscription.covered_through <= end:
        subscription.covered_from, subscription.covered_through = cycle.period_start, end
    if status not in _UNPAID_COVER:
        subscription.paid_through = max(subscription.paid_through or end, end)


def _buys_a_fresh_period(work: UnitOfWork, cycle: Cycle) -> bool:
    """A late payment keeps the anchor, unless the customer had nothing for it meanwhile."""
    subscription = work.subscription
    is_latest = cycle.number == subscription.next_cycle - 1 and subscription.has_own_period(cycle)
    if subscription.has_ended or not is_latest:
        return False
    if subscription.hold:
        return cycle.period_start < work.now
    if _keeps_its_days(subscription):
        return False
    by_config = cycle.dunning and cycle.dunning.decline.decline_class is DeclineClass.CONFIG
    return cycle.period_end <= work.now and not (by_config and work.policy.catch_up == "all")


def _move_period_to_now(work: UnitOfWork, cycle: Cycle) -> None:
    subscription = work.subscription
    if not _keeps_its_days(subscription):
        subscription.start_period(work.now, cycle.number)
    elif cycle.period_start != subscription.anchor.stub_from:
        # The price of a short period must not buy a whole one, so that stays where it is.
        _slide_until(subscription, cycle.number + 1, work.now)
    cycle.period_start = subscription.due_at(cycle.number)
    cycle.period_end = subscription.due_at(cycle.number + 1)
    if cycle.change:
        _cover_own_period(subscription, cycle)
        plan_grants.count_from(subscription, cycle.period_start)
    _take_back_held_credit(subscription, cycle)
    has_begun = cycle.period_start < work.now
    if has_begun and subscription.terms.billing_day and not subscription.terms.rental:
        _credit_held_time(work, cycle)


def _credit_held_time(work: UnitOfWork, cycle: Cycle) -> None:
    """The period keeps its day, so what was spent on hold comes back as credit."""
    subscription, start, end = work.subscription, cycle.period_start, cycle.period_end
    second = timedelta(seconds=1)
    held = Fraction((min(work.now, end) - start) // second, (end - start) // second)
    amount = rounded(cycle.bill.without("carried", "fee", "shipping").total.minor * held)
    subscription.held_credit = HeldCredit(ticket=cycle.ticket(), amount=amount)
    subscription.carried -= amount


def _take_back_held_credit(subscription: Subscription, cycle: Cycle) -> None:
    """It was part of a payment that has since been taken back."""
    if (credit := subscription.held_credit) and credit.ticket == cycle.ticket():
        subscription.carried += credit.amount
        subscription.held_credit = None


def _pass_over_held_time(work: UnitOfWork) -> None:
    subscription = work.subscription
    if subscription.terms.rental:
        _slide_until(subscription, subscription.next_cycle, work.now)
    else:
        subscription.start_period(work.now, subscription.next_cycle)


def _keeps_its_days(subscription: Subscription) -> bool:
    return bool(subscription.terms.rental or subscription.terms.billing_day)


def _slide_until(subscription: Subscription, cycle: int, now: datetime) -> None:
    """Moves the cycles by whole periods until this one lies ahead, so the due day stays."""
    while subscription.due_at(cycle) <= now:
        anchor = subscription.anchor
        subscription.anchor = Anchor(at=anchor.at, cycle=anchor.cycle - 1, day=anchor.day)


def _complete_change(work: UnitOfWork, cycle: Cycle) -> None:
    subscription, changing = work.subscription, work.subscription.changing
    if changing is None or changing.change != cycle.change or subscription.has_ended:
        message = f"{cycle.label.capitalize()} was paid after it had been called off. Refund it."
        work.alert(AlertKind.DOUBLE_CHARGE, cycle, message)
        return
    starts_a_period = not changing.terms.keeps_the_calendar_of(subscription.terms)
    phases.switch_to(work, changing.terms, cycle.period_start)
    subscription.changing, subscription.changed_at = None, cycle.period_start
    if starts_a_period:
        subscription.start_period(cycle.period_start, cycle.number)
        _cover_own_period(subscription, cycle)
        subscription.cycles_ordered += 1
        subscription.paid_through = (
            cycle.period_end if cycle.status is CycleStatus.PAID else cycle.period_start
        )


def _cover_own_period(subscription: Subscription, change: Cycle) -> None:
    subscription.period_began_by_change = change.period_start
    subscription.covered_from, subscription.covered_through = change.period_start, change.period_end


def _recover(work: UnitOfWork) -> None:
    subscription = work.subscription
    if subscription.overdue_cycle or not work.can(Move.RECOVER):
        return
    if subscription.hold and subscription.next_due_at < work.now:
        _pass_over_held_time(work)
    subscription.hold = None
    work.move(Move.RECOVER, "Active again: nothing is overdue")
    if subscription.pause:
        work.move(Move.PAUSE, "Paused again, as it was before", until=subscription.pause.until)


def mark_paid(work: UnitOfWork, command: MarkPaid) -> None:
    number = _only_awaited_cycle(work) if command.cycle is None else command.cycle
    cycle = _settleable(work, Ticket(cycle=number, change=command.change))
    cycle.paid_outside_at = work.now
    cover(
        work, cycle, CycleStatus.PAID, "request", f"{cycle.label} marked paid: {cycle.bill.total}"
    )


def _only_awaited_cycle(work: UnitOfWork) -> int:
    """With several to choose from, a double click must not settle a second one."""
    awaited = [c.number for c in work.subscription.cycles if c.status in _AWAITING and not c.change]
    if not awaited:
        raise Refused("nothing_owed", "No cycle awaits payment")
    if len(awaited) > 1:
        listed = ", ".join(map(str, awaited))
        raise Refused("wrong_cycle", f"Cycles {listed} await payment; name the one that was paid")
    return awaited[0]


def waive(work: UnitOfWork, command: Waive) -> None:
    cycle = _settleable(work, Ticket(cycle=command.cycle, change=command.change))
    if cycle.status is CycleStatus.PENDING:
        raise Refused("already_processing", f"A payment of {cycle.label} is pending at the bank")
    if cycle.status is CycleStatus.UNPAID and not cycle.ordered:
        _count_as_billed(work.subscription, cycle)
    _take_back_held_credit(work.subscription, cycle)
    _close(work, cycle, CycleStatus.WAIVED)
    work.note(Kind.CYCLE_WAIVED, f"{cycle.label} waived: {cycle.bill.total}", cycle)
    _recover(work)


def _settleable(work: UnitOfWork, ticket: Ticket) -> Cycle:
    cycle = work.subscription.known_cycle(ticket)
    require_no_collection(work)
    if cycle.status not in (*_AWAITING, CycleStatus.PENDING, CycleStatus.MISSED):
        raise Refused("nothing_owed", f"Nothing is owed for {cycle.label}: it is {cycle.status}")
    return cycle


def chase_manual_payments(work: UnitOfWork) -> None:
    for cycle in work.subscription.cycles:
        if cycle.chase_at and cycle.chase_at <= work.now:
            cycle.chase_at = None
            text = f"The manual payment of {cycle.bill.total} for {cycle.label} is overdue"
            work.note(Kind.CYCLE_OVERDUE, text, cycle)
            work.alert(AlertKind.MANUAL_OVERDUE, cycle, f"{text}. Mark it paid or waive it.")
            if work.policy.manual_overdue == "hold":
                dunning.make_unpaid(work, cycle)
                ending.hold(work, "an overdue manual payment")
