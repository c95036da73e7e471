"""Opening cycles: on time, after an outage, early, again, or not at all."""

from datetime import timedelta
from fractions import Fraction

from duely.billing import attempts, dunning, pricing, upcoming
from duely.billing.answers import DeclineClass
from duely.billing.commands import BillMissed, RenewNow
from duely.billing.cycle import Cycle, CycleStatus, Ticket, Trigger
from duely.billing.draft import Draft
from duely.billing.effects import AlertKind, Kind
from duely.billing.errors import Refused
from duely.billing.pricing import Bill
from duely.billing.status import RUNNING, Move, Status
from duely.billing.values import LATEST

DOUBLE_CLICK = timedelta(hours=12)


def next_bill(draft: Draft) -> Bill:
    subscription, terms = draft.subscription, upcoming.next_terms(draft.subscription)
    coupon = terms.coupon_after(subscription.cycles_ordered)
    lines = pricing.price_items(terms, coupon, _next_share(draft))
    if terms.shipping:
        lines.append(pricing.price_line("shipping", terms.shipping, terms.currency))
    if terms.signup_fee and not subscription.cycles_ordered:
        lines.append(pricing.price_line("fee", terms.signup_fee, terms.currency))
    return pricing.with_balance(terms.currency, lines, subscription.carried, draft.minimum)


def _next_share(draft: Draft) -> Fraction:
    subscription, anchor = draft.subscription, draft.subscription.anchor
    if anchor.stub_from and subscription.next_cycle < anchor.cycle:
        return subscription.share_of_period(subscription.terms, anchor.stub_from, anchor.at)
    return Fraction(1)


def open_cycle(draft: Draft, status: CycleStatus = CycleStatus.OPEN) -> Cycle:
    """Fixes the next cycle's period and amount, so that every retry charges the same."""
    subscription = draft.subscription
    number = subscription.next_cycle
    upcoming.take_up(draft)
    tried_early = subscription.cycle(number)
    cycle = Cycle(
        number=number,
        status=status,
        due_at=subscription.due_at(number),
        period_start=subscription.due_at(number),
        period_end=subscription.due_at(number + 1),
        bill=next_bill(draft),
        attempts=tried_early.attempts if tried_early else [],
    )
    subscription.next_cycle += 1
    if status is CycleStatus.OPEN:
        period = (
            f"{subscription.spoken(cycle.period_start)} to {subscription.spoken(cycle.period_end)}"
        )
        draft.note(
            Kind.CYCLE_OPENED, f"{cycle.label} opened: {cycle.bill.total} for {period}", cycle
        )
    return subscription.keep(cycle)


def renew_if_due(draft: Draft, trigger: Trigger) -> None:
    subscription = draft.subscription
    if not subscription.is_renewing or subscription.collection:
        return
    if cycle := _open_current_cycle(draft):
        attempts.collect(draft, cycle, trigger)


def _open_current_cycle(draft: Draft) -> Cycle | None:
    subscription = draft.subscription
    while subscription.has_next_cycle and subscription.next_due_at <= draft.now:
        number = subscription.next_cycle
        is_over = (
            draft.policy.catch_up == "current"
            and upcoming.next_period_end(subscription) <= draft.now
        )
        if not (is_over or number in subscription.skips):
            return open_cycle(draft)
        pass_over(draft)
    return None


def pass_over(draft: Draft) -> None:
    """Records the next cycle unbilled: as skipped if it was to be, and otherwise as missed."""
    subscription = draft.subscription
    if subscription.next_cycle in subscription.skips:
        subscription.skips.remove(subscription.next_cycle)
        cycle = open_cycle(draft, CycleStatus.SKIPPED)
        draft.note(Kind.CYCLE_SKIPPED, f"{cycle.label} skipped", cycle)
    else:
        dunning.record_missed(draft, open_cycle(draft, CycleStatus.MISSED))


def retry_due(draft: Draft) -> None:
    cycle = draft.subscription.overdue_cycle
    if not (cycle and cycle.dunning):
        return
    if rest := dunning.card_rests_until(draft.context.card_retries, draft.now):
        dunning.schedule_retry(cycle.dunning, rest)
        until = draft.subscription.spoken(rest)
        draft.note(Kind.UPDATED, f"The card networks allow no retry on this card until {until}")
    else:
        retry(draft, cycle, "schedule")


def retry(draft: Draft, cycle: Cycle, trigger: Trigger) -> None:
    """After a run of config declines it is the current period that is billed, not an old one."""
    if _outlived_by_config_fault(draft, cycle) and (current := _open_current_cycle(draft)):
        current.status, current.dunning, cycle.dunning = CycleStatus.UNPAID, cycle.dunning, None
        dunning.record_missed(draft, cycle)
        cycle = current
    attempts.collect(draft, cycle, trigger)


def _outlived_by_config_fault(draft: Draft, cycle: Cycle) -> bool:
    return (
        cycle.dunning is not None
        and cycle.dunning.decline.decline_class is DeclineClass.CONFIG
        and draft.subscription.status is Status.PAST_DUE
        and not draft.subscription.pause
        and draft.policy.catch_up == "current"
        and not (cycle.ordered or cycle.open_attempt)
        and cycle.period_end <= draft.now
    )


def renew_now(draft: Draft, command: RenewNow) -> None:
    subscription = draft.subscription
    attempts.require_no_collection(draft)
    overdue = subscription.overdue_cycle
    number = overdue.number if overdue else subscription.next_cycle
    if command.cycle not in (None, number):
        raise Refused(
            "wrong_cycle", f"Cycle {command.cycle} is not the next unpaid one; {number} is"
        )
    attempts.require_usable_method(draft)
    if rest := dunning.card_rests_until(draft.context.card_retries, draft.now):
        message = f"The card networks allow no retry on this card until {subscription.spoken(rest)}"
        raise Refused("retry_cap", message)

    if overdue:
        require_collectable(overdue)
        if subscription.method.is_manual:
            raise Refused("manual_payment", f"Cycle {number} awaits a manual payment; mark it paid")
        retry(draft, overdue, "request")
        return
    _require_renewable(draft)
    if subscription.next_due_at <= draft.now:
        renew_if_due(draft, "request")
        return
    if command.cycle is None:
        _refuse_double_click(draft)
    attempts.collect(draft, open_cycle(draft), "request")


def require_collectable(cycle: Cycle) -> None:
    label = cycle.label.capitalize()
    if cycle.status is CycleStatus.PENDING:
        raise Refused("already_processing", f"{label} is already being processed by the bank")
    if cycle.is_disputed:
        raise Refused("disputed", f"{label} was disputed; mark it paid or waive it")


def _require_renewable(draft: Draft) -> None:
    subscription = draft.subscription
    if subscription.status not in RUNNING:
        raise Refused(
            "wrong_status", f"Cannot renew: the subscription is {subscription.status.words}"
        )
    if subscription.cancelling:
        raise Refused("cancelling", "The subscription is being cancelled; undo that first")
    if not subscription.has_next_cycle or subscription.next_due_at > LATEST:
        raise Refused("no_cycle_left", "The last cycle has been billed")
    if subscription.next_cycle in subscription.skips:
        raise Refused(
            "skipped", f"Cycle {subscription.next_cycle} is to be skipped; undo that first"
        )


def _refuse_double_click(draft: Draft) -> None:
    subscription = draft.subscription
    advice = f"name cycle {subscription.next_cycle} to pay it all the same"
    if subscription.covered_from and subscription.covered_from > draft.now:
        raise Refused("already_covered", f"A future period is already covered; {advice}")
    if subscription.last_covered_at and draft.now - subscription.last_covered_at < DOUBLE_CLICK:
        raise Refused("already_covered", f"A cycle was covered in the last 12 hours; {advice}")


def bill_missed(draft: Draft, command: BillMissed) -> None:
    cycle = draft.subscription.known_cycle(Ticket(cycle=command.cycle))
    attempts.require_no_collection(draft)
    if cycle.status is not CycleStatus.MISSED:
        raise Refused("wrong_cycle", f"Cycle {cycle.number} is {cycle.status}, not missed")
    attempts.require_usable_method(draft)
    cycle.status = CycleStatus.OPEN
    draft.clear_alert(AlertKind.MISSED_CYCLE, cycle)
    draft.note(Kind.CYCLE_OPENED, f"Missed {cycle.label} opened: {cycle.bill.total}", cycle)
    attempts.collect(draft, cycle, "request")


def start_if_reached(draft: Draft) -> None:
    subscription = draft.subscription
    is_signed_up = subscription.covered_through or not subscription.method.is_missing
    ready = subscription.status is Status.SCHEDULED and is_signed_up
    if not ready or subscription.dormant or draft.now < subscription.start_at:
        return
    if ends_at := subscription.trial_ends_at:
        text = f"Trial started; it ends on {subscription.spoken(ends_at)}"
        draft.move(Move.START_TRIAL, text, trial_ends_at=ends_at)
    else:
        draft.move(Move.START, "Started")
