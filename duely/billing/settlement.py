"""A cycle becomes covered or is forgiven, and the subscription recovers."""

from datetime import datetime, timedelta
from fractions import Fraction

from duely.billing import dunning, ending, plan_credits, upcoming
from duely.billing.answers import DeclineClass
from duely.billing.attempts import require_no_collection
from duely.billing.calendar import Anchor, local
from duely.billing.commands import MarkPaid, Waive
from duely.billing.cycle import COVERED, Cycle, CycleStatus, Ticket, Trigger
from duely.billing.draft import Draft
from duely.billing.effects import AlertKind, Kind, PlaceOrder
from duely.billing.errors import Refused
from duely.billing.money import rounded
from duely.billing.status import Move
from duely.billing.subscription import HeldCredit, Subscription

_UNPAID_COVER = (CycleStatus.PENDING, CycleStatus.MANUAL)
_AWAITING = (CycleStatus.MANUAL, CycleStatus.UNPAID)


def cover(draft: Draft, cycle: Cycle, status: CycleStatus, trigger: Trigger, text: str) -> None:
    """Makes a cycle paid, pending or manual, with its one order."""
    subscription = draft.subscription
    stays_in_dunning = status is CycleStatus.PENDING and cycle.dunning is not None
    recovered = cycle.is_overdue and not stays_in_dunning
    was_waived = cycle.status is CycleStatus.WAIVED
    if recovered and _buys_a_fresh_period(draft, cycle):
        _move_period_to_now(draft, cycle)
    is_new_period = not cycle.change and cycle.status not in COVERED
    if trigger != "signup" and (recovered or is_new_period):
        subscription.last_covered_at = draft.now
    _close(draft, cycle, status)
    if status is CycleStatus.MANUAL:
        owed_from = max(draft.now, cycle.due_at)
        cycle.chase_at = subscription.days_after(owed_from, draft.policy.manual_due_days)

    kind = Kind(f"cycle.{status}")
    draft.note(kind, text, cycle, trigger=trigger, recovered=recovered, pay_by=cycle.chase_at)
    if not cycle.ordered:
        cycle.ordered = True
        if cycle.change:
            _complete_change(draft, cycle)
        if subscription.terms.rental:
            days = (
                local(at, subscription.timezone).date()
                for at in (cycle.period_start, cycle.period_end)
            )
            cycle.bill = cycle.bill.booked(*days)
        if not was_waived:
            _count_as_billed(subscription, cycle)
        at_checkout = trigger == "signup" and cycle.paid_outside_at is not None
        draft.effects.append(PlaceOrder(draft.now, cycle, at_checkout))
    if draft.can(Move.COVER):
        draft.move(Move.COVER, "Active: the trial is over")
    _recover(draft)


def _count_as_billed(subscription: Subscription, cycle: Cycle) -> None:
    """Its carried balance, signup fee and use of a coupon go on no later bill."""
    subscription.carried -= cycle.bill.carried
    is_in_turn = cycle.number == subscription.next_cycle - 1
    uses_an_offer = any(line.discount or line.kind == "fee" for line in cycle.bill.lines)
    if not cycle.change and (is_in_turn or uses_an_offer):
        subscription.cycles_ordered += 1


def _close(draft: Draft, cycle: Cycle, status: CycleStatus) -> None:
    subscription = draft.subscription
    if cycle.status is CycleStatus.MISSED:
        draft.clear_alert(AlertKind.MISSED_CYCLE, cycle)
    elif cycle.status in _AWAITING:
        draft.clear_alert(AlertKind.MANUAL_OVERDUE, cycle)
        draft.clear_alert(AlertKind.DISPUTE, cycle)
        if subscription.has_ended:
            draft.clear_alert(AlertKind.UNPAID_AFTER_END, cycle)
    cycle.status, cycle.chase_at = status, None
    if status is not CycleStatus.PENDING:
        dunning.end_dunning(draft, cycle, mended=status is CycleStatus.PAID)
        ending.withdraw_attempt(draft, cycle)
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
        plan_credits.count_from(subscription, cycle.period_start)
    if subscription.covered_through is None or subscription.covered_through <= end:
        subscription.covered_from, subscription.covered_through = cycle.period_start, end
    if status not in _UNPAID_COVER:
        subscription.paid_through = max(subscription.paid_through or end, end)


def _buys_a_fresh_period(draft: Draft, cycle: Cycle) -> bool:
    """A late payment keeps the anchor, unless the customer had nothing for it meanwhile."""
    subscription = draft.subscription
    is_latest = cycle.number == subscription.next_cycle - 1 and subscription.has_own_period(cycle)
    if subscription.has_ended or not is_latest:
        return False
    if subscription.hold:
        return cycle.period_start < draft.now
    if _keeps_its_days(subscription):
        return False
    by_config = cycle.dunning and cycle.dunning.decline.decline_class is DeclineClass.CONFIG
    return cycle.period_end <= draft.now and not (by_config and draft.policy.catch_up == "all")


def _move_period_to_now(draft: Draft, cycle: Cycle) -> None:
    subscription = draft.subscription
    if not _keeps_its_days(subscription):
        subscription.start_period(draft.now, cycle.number)
    elif cycle.period_start != subscription.anchor.stub_from:
        # The price of a short period must not buy a whole one, so that stays where it is.
        _slide_until(subscription, cycle.number + 1, draft.now)
    cycle.period_start = subscription.due_at(cycle.number)
    cycle.period_end = subscription.due_at(cycle.number + 1)
    if cycle.change:
        _cover_own_period(subscription, cycle)
        plan_credits.count_from(subscription, cycle.period_start)
    _take_back_held_credit(subscription, cycle)
    has_begun = cycle.period_start < draft.now
    if has_begun and subscription.terms.billing_day and not subscription.terms.rental:
        _credit_held_time(draft, cycle)


def _credit_held_time(draft: Draft, cycle: Cycle) -> None:
    """The period keeps its day, so what was spent on hold comes back as credit."""
    subscription, start, end = draft.subscription, cycle.period_start, cycle.period_end
    second = timedelta(seconds=1)
    held = Fraction((min(draft.now, end) - start) // second, (end - start) // second)
    amount = rounded(cycle.bill.without("carried", "fee", "shipping").total.minor * held)
    subscription.held_credit = HeldCredit(ticket=cycle.ticket(), amount=amount)
    subscription.carried -= amount


def _take_back_held_credit(subscription: Subscription, cycle: Cycle) -> None:
    """It was part of a payment that has since been taken back."""
    if (credit := subscription.held_credit) and credit.ticket == cycle.ticket():
        subscription.carried += credit.amount
        subscription.held_credit = None


def _pass_over_held_time(draft: Draft) -> None:
    subscription = draft.subscription
    if subscription.terms.rental:
        _slide_until(subscription, subscription.next_cycle, draft.now)
    else:
        subscription.start_period(draft.now, subscription.next_cycle)


def _keeps_its_days(subscription: Subscription) -> bool:
    return bool(subscription.terms.rental or subscription.terms.billing_day)


def _slide_until(subscription: Subscription, cycle: int, now: datetime) -> None:
    """Moves the cycles by whole periods until this one lies ahead, so the due day stays."""
    while subscription.due_at(cycle) <= now:
        anchor = subscription.anchor
        subscription.anchor = Anchor(at=anchor.at, cycle=anchor.cycle - 1, day=anchor.day)


def _complete_change(draft: Draft, cycle: Cycle) -> None:
    subscription, changing = draft.subscription, draft.subscription.changing
    if changing is None or changing.change != cycle.change or subscription.has_ended:
        message = f"{cycle.label.capitalize()} was paid after it had been called off. Refund it."
        draft.alert(AlertKind.DOUBLE_CHARGE, cycle, message)
        return
    starts_a_period = not changing.terms.keeps_the_calendar_of(subscription.terms)
    upcoming.switch_to(draft, changing.terms, cycle.period_start)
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


def _recover(draft: Draft) -> None:
    subscription = draft.subscription
    if subscription.overdue_cycle or not draft.can(Move.RECOVER):
        return
    if subscription.hold and subscription.next_due_at < draft.now:
        _pass_over_held_time(draft)
    subscription.hold = None
    draft.move(Move.RECOVER, "Active again: nothing is overdue")
    if subscription.pause:
        draft.move(Move.PAUSE, "Paused again, as it was before", until=subscription.pause.until)


def mark_paid(draft: Draft, command: MarkPaid) -> None:
    number = _only_awaited_cycle(draft) if command.cycle is None else command.cycle
    cycle = _settleable(draft, Ticket(cycle=number, change=command.change))
    cycle.paid_outside_at = draft.now
    cover(
        draft, cycle, CycleStatus.PAID, "request", f"{cycle.label} marked paid: {cycle.bill.total}"
    )


def _only_awaited_cycle(draft: Draft) -> int:
    """With several to choose from, a double click must not settle a second one."""
    awaited = [
        c.number for c in draft.subscription.cycles if c.status in _AWAITING and not c.change
    ]
    if not awaited:
        raise Refused("nothing_owed", "No cycle awaits payment")
    if len(awaited) > 1:
        listed = ", ".join(map(str, awaited))
        raise Refused("wrong_cycle", f"Cycles {listed} await payment; name the one that was paid")
    return awaited[0]


def waive(draft: Draft, command: Waive) -> None:
    cycle = _settleable(draft, Ticket(cycle=command.cycle, change=command.change))
    if cycle.status is CycleStatus.PENDING:
        raise Refused("already_processing", f"A payment of {cycle.label} is pending at the bank")
    if cycle.status is CycleStatus.UNPAID and not cycle.ordered:
        _count_as_billed(draft.subscription, cycle)
    _take_back_held_credit(draft.subscription, cycle)
    _close(draft, cycle, CycleStatus.WAIVED)
    draft.note(Kind.CYCLE_WAIVED, f"{cycle.label} waived: {cycle.bill.total}", cycle)
    _recover(draft)


def _settleable(draft: Draft, ticket: Ticket) -> Cycle:
    cycle = draft.subscription.known_cycle(ticket)
    require_no_collection(draft)
    if cycle.status not in (*_AWAITING, CycleStatus.PENDING, CycleStatus.MISSED):
        raise Refused("nothing_owed", f"Nothing is owed for {cycle.label}: it is {cycle.status}")
    return cycle


def chase_manual_payments(draft: Draft) -> None:
    for cycle in draft.subscription.cycles:
        if cycle.chase_at and cycle.chase_at <= draft.now:
            cycle.chase_at = None
            text = f"The manual payment of {cycle.bill.total} for {cycle.label} is overdue"
            draft.note(Kind.CYCLE_OVERDUE, text, cycle)
            draft.alert(AlertKind.MANUAL_OVERDUE, cycle, f"{text}. Mark it paid or waive it.")
            if draft.policy.manual_overdue == "hold":
                dunning.make_unpaid(draft, cycle)
                ending.hold(draft, "an overdue manual payment")
