"""Booking what a gateway said about an attempt, or that it has said nothing yet."""

from datetime import datetime, timedelta

from duely.billing import attempts, dunning, pricing, renewal, safeguards, settlement
from duely.billing.answers import (
    Decline,
    DeclineClass,
    Declined,
    Known,
    NotSent,
    Outcome,
    Paid,
    Pending,
    supersedes,
)
from duely.billing.commands import Settle
from duely.billing.cycle import COVERED, UNSETTLED, Attempt, Cycle, CycleStatus, Ticket, Trigger
from duely.billing.draft import Draft
from duely.billing.effects import AlertKind, Kind
from duely.billing.errors import InvalidInput, Refused
from duely.billing.methods import BANK_DEBITS
from duely.billing.saved_method import adopt
from duely.billing.subscription import Collection

PROMPT = timedelta(hours=1)
"""A failure this prompt dates from its attempt, so retries do not drift by the gateway's delay."""
ALERT_AFTER = timedelta(hours=1)
FIRST_CHECK = timedelta(minutes=5)

_TIMED_OUT = Decline(decline_class=DeclineClass.SOFT, code="never_confirmed")


def answered(draft: Draft, ticket: Ticket, answer: Known | None) -> None:
    cycle = draft.subscription.known_cycle(ticket)
    attempt = cycle.attempt(ticket.attempt)
    if ticket.attempt is None:
        if collection := _end_collection(draft, ticket):
            _order_uncharged(draft, cycle, collection.trigger)
        return
    if attempt is None or answer is None or attempt.reversal:
        return
    if isinstance(answer, Paid | Pending) and attempt.on_page:
        _take_saved_method(draft, attempt, answer)
    if not supersedes(answer.outcome, attempt.outcome):
        return

    was_open, was_pending = attempt.is_open, attempt.outcome is Outcome.PENDING
    collection = _end_collection(draft, ticket)
    attempt.outcome, attempt.check_at = answer.outcome, None
    if was_pending:
        draft.clear_alert(AlertKind.STILL_PENDING, cycle)
    match answer:
        case Paid():
            _paid(draft, cycle, attempt, answer)
        case Pending():
            _pending(draft, cycle, attempt, answer)
        case Declined() if was_open:
            attempt.payment_id = attempt.payment_id or answer.gateway_id
            failed(draft, cycle, attempt, answer.decline, collection)
        case NotSent() if was_pending:
            attempt.outcome = Outcome.DECLINED
            failed(draft, cycle, attempt, _TIMED_OUT)
        case NotSent():
            _not_sent(draft, cycle, attempt, answer, collection)
    renewal.start_if_reached(draft)


def _end_collection(draft: Draft, ticket: Ticket) -> Collection | None:
    collection = draft.subscription.collection
    if collection is None or collection.ticket != ticket:
        return None
    draft.subscription.collection = None
    if collection.resume_at or draft.now - collection.since >= ALERT_AFTER:
        draft.clear_alert(AlertKind.UNKNOWN_ATTEMPT, draft.subscription.known_cycle(ticket))
    return collection


def _order_uncharged(draft: Draft, cycle: Cycle, trigger: Trigger) -> None:
    total = cycle.bill.total
    is_retried = cycle.status is CycleStatus.UNPAID and not draft.subscription.has_ended
    if not (cycle.status is CycleStatus.OPEN or is_retried):
        return
    if not total.minor:
        status, text = CycleStatus.PAID, f"{cycle.label} costs nothing"
    elif total.minor < draft.minimum:
        _carry_forward(draft, cycle)
        status, text = CycleStatus.PAID, f"{cycle.label} is too small to charge: {total} is carried"
    else:
        status, text = CycleStatus.MANUAL, f"{cycle.label} awaits a manual payment of {total}"
    settlement.cover(draft, cycle, status, trigger, text)
    if is_retried:
        _go_on_collecting_on_hold(draft)


def _carry_forward(draft: Draft, cycle: Cycle) -> None:
    """For a total that was missed, or fixed under another gateway. An order is never edited."""
    if cycle.ordered:
        draft.subscription.carried += cycle.bill.total.minor
    else:
        cycle.bill = pricing.with_balance(cycle.bill.currency, cycle.bill.lines, 0, draft.minimum)


def _take_saved_method(draft: Draft, attempt: Attempt, answer: Paid | Pending) -> None:
    """Only once: the same news coming again must not undo a later change of method."""
    if answer.saved_method and attempt.method.is_missing:
        attempt.method = answer.saved_method
        adopt(draft, answer.saved_method)
        renewal.start_if_reached(draft)


def _paid(draft: Draft, cycle: Cycle, attempt: Attempt, answer: Paid) -> None:
    subscription = draft.subscription
    attempt.payment_id, attempt.paid_at, attempt.decline = answer.gateway_id, draft.now, None
    safeguards.count_charge(draft, cycle, attempt, answer)
    if answer.card and attempt.method.same_as(subscription.method):
        subscription.method = subscription.method.model_copy(update={"card": answer.card})
    if cycle.payments > 1:
        message = (
            f"Possible double charge: {cycle.label} has {cycle.payments} payments. Refund one."
        )
        draft.alert(AlertKind.DOUBLE_CHARGE, cycle, message)
        return
    text = f"{cycle.label} paid: {cycle.bill.total} through {attempt.method.gateway}"
    settlement.cover(draft, cycle, CycleStatus.PAID, attempt.trigger, text)
    _go_on_collecting_on_hold(draft)


def _go_on_collecting_on_hold(draft: Draft) -> None:
    """A hold has no retry timer, so a method that works, or is new, is tried from here."""
    subscription = draft.subscription
    following = subscription.overdue_cycle
    if subscription.hold and not subscription.collection and following and following.is_collectable:
        attempts.collect(draft, following, "request")


def _pending(draft: Draft, cycle: Cycle, attempt: Attempt, answer: Pending) -> None:
    policy = draft.policy
    attempt.payment_id = answer.gateway_id
    attempt.method = attempt.method.model_copy(update={"rail": answer.rail})
    if attempt.method.same_as(draft.subscription.method):
        draft.subscription.method = draft.subscription.method.model_copy(
            update={"rail": answer.rail}
        )
    patience = (
        timedelta(days=policy.pending_debit_days)
        if answer.rail in BANK_DEBITS
        else timedelta(hours=policy.pending_hours)
    )
    attempt.check_at, attempt.give_up_at = draft.now + FIRST_CHECK, draft.now + patience
    # Closing its page must not also call off the payment that the customer made there.
    attempt.withdrawn = False
    if cycle.status not in (CycleStatus.PAID, CycleStatus.WAIVED):
        text = f"{cycle.label} is pending at the bank: {cycle.bill.total}"
        settlement.cover(draft, cycle, CycleStatus.PENDING, attempt.trigger, text)


def failed(
    draft: Draft,
    cycle: Cycle,
    attempt: Attempt,
    decline: Decline,
    collection: Collection | None = None,
) -> None:
    attempt.decline = decline
    if cycle.payments or cycle.status in (CycleStatus.WAIVED, CycleStatus.MANUAL):
        text = f"Attempt {attempt.number} of {cycle.label} failed ({decline.code}); nothing is owed"
        draft.note(Kind.NOT_SENT, text, cycle)
    elif (other := cycle.open_attempt) and other.outcome is Outcome.PENDING:
        if cycle.status in COVERED:
            cycle.status = CycleStatus.PENDING
        text = f"Attempt {attempt.number} of {cycle.label} failed ({decline.code})"
        draft.note(Kind.NOT_SENT, f"{text}; attempt {other.number} is still at the bank", cycle)
    elif attempt.method.is_missing and cycle.status not in COVERED:
        _not_sent(draft, cycle, attempt, NotSent(reason=decline.code), collection)
    else:
        failed_at = attempt.at if draft.now - attempt.at < PROMPT else draft.now
        dunning.declined(
            draft,
            cycle,
            decline,
            method=attempt.method,
            trigger=attempt.trigger,
            failed_at=failed_at,
        )
        if not attempt.method.same_as(draft.subscription.method):
            _go_on_collecting_on_hold(draft)


def _not_sent(
    draft: Draft, cycle: Cycle, attempt: Attempt, answer: NotSent, collection: Collection | None
) -> None:
    text = f"Attempt {attempt.number} of {cycle.label} moved no money: {answer.reason}"
    draft.note(Kind.NOT_SENT, text, cycle)
    if cycle.status not in UNSETTLED or cycle.status is CycleStatus.MANUAL:
        return
    subscription = draft.subscription
    is_renewal = cycle.status is CycleStatus.OPEN and not cycle.change
    is_suspended = is_renewal and (subscription.pause or subscription.hold)
    is_unwanted = subscription.has_ended or subscription.cancelling or is_suspended
    is_called_off = attempt.withdrawn and (is_unwanted or cycle.is_disputed)
    if collection and not is_called_off:
        tries = sum(a.outcome is Outcome.NOT_SENT and not a.on_page for a in cycle.attempts)
        wait = timedelta(seconds=min(4**tries, 3600)) if tries > 1 else None
        attempts.collect(draft, cycle, collection.trigger, wait=wait)
    elif cycle.status is CycleStatus.OPEN and cycle.number == subscription.next_cycle - 1:
        dunning.put_back(draft, cycle)
    elif cycle.status is CycleStatus.OPEN:
        dunning.record_missed(draft, cycle)


def unanswered(draft: Draft, ticket: Ticket) -> None:
    """Unknown is never a decline: ask again, ever more slowly, and after an hour tell staff."""
    collection = draft.subscription.collection
    if collection is None or collection.ticket != ticket:
        return
    age = draft.now - collection.since
    collection.resume_at = draft.now + _within(age / 2, timedelta(seconds=2), timedelta(hours=1))
    if age >= ALERT_AFTER and not draft.context.charging_stopped:
        cycle = draft.subscription.known_cycle(ticket)
        message = (
            f"The gateway has not said how attempt {ticket.attempt} of {cycle.label} ended. "
            "Nothing else is charged until it does, or until you settle it."
        )
        draft.alert(AlertKind.UNKNOWN_ATTEMPT, cycle, message)


def checked(draft: Draft, ticket: Ticket, answer: Known | None) -> None:
    """No timer turns a pending payment into a failed one; only the gateway's word does."""
    cycle = draft.subscription.known_cycle(ticket)
    attempt = cycle.attempt(ticket.attempt)
    if attempt is None:
        return
    asked_at = attempt.check_at
    answered(draft, ticket, answer)
    if asked_at is None or attempt.check_at != asked_at:
        return
    attempt.check_at = _next_check(draft.now, attempt)
    if attempt.give_up_at and asked_at >= attempt.give_up_at:
        since = draft.subscription.spoken(attempt.at)
        message = (
            f"A payment of {cycle.label} is unconfirmed since {since} and cannot be called off."
        )
        draft.alert(AlertKind.STILL_PENDING, cycle, message)


def _next_check(now: datetime, attempt: Attempt) -> datetime:
    age, deadline = now - attempt.at, attempt.give_up_at
    if deadline and now < deadline:
        return min(now + _within(age, FIRST_CHECK, timedelta(days=1)), deadline)
    return now + _within(age / 4, FIRST_CHECK, timedelta(days=30))


def found(draft: Draft, number: int, answer: Known) -> None:
    """Books the payment, opening its cycle if need be. Cycles passed over on the way are missed."""
    subscription = draft.subscription
    while subscription.next_cycle < number:
        renewal.pass_over(draft)
    cycle = (
        renewal.open_cycle(draft)
        if subscription.next_cycle == number
        else subscription.known_cycle(Ticket(cycle=number))
    )
    known = {attempt.payment_id for attempt in cycle.attempts}
    if (
        isinstance(answer, Paid | Pending)
        and answer.gateway_id not in known
        and cycle.bill.total.minor
    ):
        attempt = cycle.open_attempt or attempts.open_attempt(draft, cycle, "schedule")
        answered(draft, cycle.ticket(attempt), answer)


def settle(draft: Draft, command: Settle) -> None:
    ticket = Ticket(cycle=command.cycle, change=command.change, attempt=command.attempt)
    attempt = draft.subscription.known_cycle(ticket).attempt(command.attempt)
    if attempt is None or not attempt.is_open:
        raise Refused(
            "not_open", f"{ticket.label.capitalize()} has no open attempt {ticket.attempt}"
        )
    if command.outcome == "not_sent":
        safeguards.vouch_for(draft.subscription, draft.subscription.known_cycle(ticket))
        answered(draft, ticket, NotSent(reason="staff confirmed that"))
    elif payment_id := command.payment_id or attempt.payment_id:
        answered(draft, ticket, Paid(gateway_id=payment_id, found=True))
    else:
        raise InvalidInput("payment_id: give the gateway's ID of the payment")


def _within(span: timedelta, least: timedelta, most: timedelta) -> timedelta:
    return timedelta(seconds=int(min(max(span, least), most).total_seconds()))
