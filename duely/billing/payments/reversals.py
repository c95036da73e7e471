"""Payments that are taken back: bounced debits and disputes."""

from duely.billing.answers import Declined, Outcome, Paid
from duely.billing.effects import AlertKind, Kind
from duely.billing.events import Reversed
from duely.billing.orders.cycle import Attempt, Cycle, CycleStatus
from duely.billing.payments import dunning, outcomes
from duely.billing.subscriptions import ending
from duely.billing.unit_of_work import UnitOfWork


def reversed_(work: UnitOfWork, news: Reversed) -> None:
    cycle = work.subscription.known_cycle(news.ticket)
    attempt = cycle.attempt(news.ticket.attempt)
    if attempt is None or attempt.reversal == "disputed" or (attempt.reversal and news.bounce):
        return
    if news.bounce and attempt.outcome is not Outcome.PAID:
        outcomes.answered(work, news.ticket, Declined(decline=news.bounce))
        attempt.reversal = "bounced"
    elif news.bounce:
        attempt.outcome, attempt.reversal = Outcome.DECLINED, "bounced"
        work.note(Kind.BOUNCED, f"The bank returned the payment of {cycle.label}", cycle)
        outcomes.failed(work, cycle, attempt, news.bounce)
        if cycle.payments == 1:
            work.clear_alert(AlertKind.DOUBLE_CHARGE, cycle)
            if any(refund.stands for refund in cycle.refunds):
                message = f"A payment of {cycle.label} bounced after a refund. Check what is left."
                work.alert(AlertKind.WRONG_AMOUNT, cycle, message)
    elif attempt.is_open or attempt.holds_money or not news.cause:
        _taken_back(work, cycle, attempt, news.cause)


def _taken_back(work: UnitOfWork, cycle: Cycle, attempt: Attempt, cause: str | None) -> None:
    """The money may yet return, or was not meant to be taken, so a person decides what is owed."""
    if attempt.is_open:
        outcomes.answered(work, cycle.ticket(attempt), Paid(gateway_id=attempt.payment_id or ""))
    attempt.reversal = "disputed"
    text = f"The customer disputed the payment of {cycle.label}"
    if cause:
        text = f"The payment of {cycle.label} was undone at the gateway ({cause})"
    work.note(Kind.DISPUTED, text, cycle, cause=cause)
    if cycle.payments or cycle.status is CycleStatus.WAIVED:
        work.alert(AlertKind.DISPUTE, cycle, f"{text}. Nothing is owed for it all the same.")
        return
    message = f"{text}. Once that is settled, mark the cycle paid or waive it."
    work.alert(AlertKind.DISPUTE, cycle, message)
    dunning.make_unpaid(work, cycle)
    cycle.dunning = None
    ending.withdraw_attempt(work, cycle)
    ending.hold(work, cause or "a dispute")
