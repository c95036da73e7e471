"""Money that goes back: bounced debits, disputes and refunds."""

from duely.billing import dunning, ending, outcomes
from duely.billing.answers import Declined, Outcome, Paid, RefundStatus
from duely.billing.commands import RefundPayment
from duely.billing.cycle import Cycle, Refund, Ticket
from duely.billing.draft import Draft
from duely.billing.effects import AlertKind, Kind, SendRefund
from duely.billing.errors import InvalidInput, Refused
from duely.billing.events import RefundReported, Reversed
from duely.billing.money import Money, to_minor

_PROGRESS = [RefundStatus.PENDING, RefundStatus.SUCCEEDED, RefundStatus.FAILED]
"""A refund only moves forward, though one that succeeded can still fail."""


def reversed_(draft: Draft, news: Reversed) -> None:
    cycle = draft.subscription.known_cycle(news.ticket)
    attempt = cycle.attempt(news.ticket.attempt)
    if attempt is None or attempt.reversal == "disputed" or (attempt.reversal and news.bounce):
        return
    if news.bounce and attempt.outcome is not Outcome.PAID:
        outcomes.answered(draft, news.ticket, Declined(decline=news.bounce))
        attempt.reversal = "bounced"
    elif news.bounce:
        attempt.outcome, attempt.reversal = Outcome.DECLINED, "bounced"
        draft.note(Kind.BOUNCED, f"The bank returned the payment of {cycle.label}", cycle)
        outcomes.failed(draft, cycle, attempt, news.bounce)
    elif attempt.is_open:
        # The dispute overtook the news of the payment, which it proves.
        outcomes.answered(draft, news.ticket, Paid(gateway_id=attempt.payment_id or ""))
        reversed_(draft, news)
    else:
        attempt.reversal = "disputed"
        _disputed(draft, cycle)


def _disputed(draft: Draft, cycle: Cycle) -> None:
    draft.note(Kind.DISPUTED, f"The customer disputed the payment of {cycle.label}", cycle)
    message = (
        f"{cycle.label.capitalize()} was disputed. Once that is over, mark it paid or waive it."
    )
    draft.alert(AlertKind.DISPUTE, cycle, message)
    if not cycle.payments:
        dunning.make_unpaid(draft, cycle)
        cycle.dunning = None
        ending.hold(draft, "a dispute")


def refundable(cycle: Cycle) -> dict[int | None, int]:
    """What is left of each payment, by attempt. None stands for one made outside any gateway."""
    left: dict[int | None, int] = {None: cycle.bill.total.minor} if cycle.paid_outside_at else {}
    left |= {attempt.number: attempt.amount for attempt in cycle.attempts if attempt.holds_money}
    for refund in cycle.refunds:
        if refund.attempt in left and refund.status is not RefundStatus.FAILED:
            left[refund.attempt] -= refund.amount
    return {payment: amount for payment, amount in left.items() if amount > 0}


def refund(draft: Draft, command: RefundPayment) -> None:
    cycle = draft.subscription.known_cycle(Ticket(cycle=command.cycle, change=command.change))
    left, currency = refundable(cycle), cycle.bill.currency
    payment = command.attempt or next(reversed(left), None)
    if payment not in left:
        raise Refused("nothing_to_refund", f"Nothing is left to refund of {cycle.label}")
    try:
        amount = left[payment] if command.amount is None else to_minor(command.amount, currency)
    except ValueError as error:
        raise InvalidInput(f"amount: {error}") from None
    if amount == 0:
        raise InvalidInput("amount: must be more than zero")
    if amount > left[payment]:
        most = Money(minor=left[payment], currency=currency)
        raise Refused("refund_too_large", f"Only {most} of {cycle.label} is left to refund")

    record = _add_refund(draft, cycle, payment, amount)
    attempt = cycle.attempt(payment)
    if attempt is None:
        _advance(draft, cycle, record, RefundStatus.SUCCEEDED)
    else:
        _note(draft, Kind.REFUND_REQUESTED, cycle, record, "asked of the gateway")
        draft.effects.append(SendRefund(cycle.ticket(attempt), record.number))


def refund_reported(draft: Draft, news: RefundReported) -> None:
    cycle = draft.subscription.known_cycle(news.ticket)
    record = next(
        (
            refund
            for refund in cycle.refunds
            if refund.number == news.refund
            or (news.gateway_id and refund.gateway_id == news.gateway_id)
        ),
        None,
    )
    if record is None:
        record = _add_refund(draft, cycle, news.ticket.attempt, news.amount)
        record.origin = news.origin
    record.gateway_id = record.gateway_id or news.gateway_id
    _advance(draft, cycle, record, news.status)


def _add_refund(draft: Draft, cycle: Cycle, attempt: int | None, amount: int) -> Refund:
    number, status = len(cycle.refunds) + 1, RefundStatus.PENDING
    cycle.refunds.append(
        Refund(number=number, at=draft.now, attempt=attempt, amount=amount, status=status)
    )
    return cycle.refunds[-1]


def _advance(draft: Draft, cycle: Cycle, record: Refund, status: RefundStatus) -> None:
    if _PROGRESS.index(status) <= _PROGRESS.index(record.status):
        return
    record.status = status
    if status is RefundStatus.FAILED:
        _note(draft, Kind.REFUND_FAILED, cycle, record, "failed")
        message = f"A refund of {cycle.label} failed. Return the money another way."
        draft.alert(AlertKind.REFUND_FAILED, cycle, message)
    else:
        how = "made" if record.attempt else "recorded, to be returned outside any gateway"
        _note(draft, Kind.REFUND_SUCCEEDED, cycle, record, how)
        if len(refundable(cycle)) <= 1:
            draft.clear_alert(AlertKind.DOUBLE_CHARGE, cycle)


def _note(draft: Draft, kind: Kind, cycle: Cycle, record: Refund, what: str) -> None:
    amount = Money(minor=record.amount, currency=cycle.bill.currency)
    text = f"Refund of {amount} for {cycle.label} {what}"
    draft.note(kind, text, cycle, refund=record.number, amount=amount.major, origin=record.origin)
