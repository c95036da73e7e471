"""Payments that are taken back: bounced debits and disputes."""

from duely.billing import dunning, ending, outcomes
from duely.billing.answers import Declined, Outcome, Paid
from duely.billing.cycle import Attempt, Cycle, CycleStatus
from duely.billing.draft import Draft
from duely.billing.effects import AlertKind, Kind
from duely.billing.events import Reversed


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
        if cycle.payments == 1:
            draft.clear_alert(AlertKind.DOUBLE_CHARGE, cycle)
            if any(refund.stands for refund in cycle.refunds):
                message = f"A payment of {cycle.label} bounced after a refund. Check what is left."
                draft.alert(AlertKind.WRONG_AMOUNT, cycle, message)
    elif attempt.is_open or attempt.holds_money or not news.cause:
        _taken_back(draft, cycle, attempt, news.cause)


def _taken_back(draft: Draft, cycle: Cycle, attempt: Attempt, cause: str | None) -> None:
    """The money may yet return, or was not meant to be taken, so a person decides what is owed."""
    if attempt.is_open:
        outcomes.answered(draft, cycle.ticket(attempt), Paid(gateway_id=attempt.payment_id or ""))
    attempt.reversal = "disputed"
    text = f"The customer disputed the payment of {cycle.label}"
    if cause:
        text = f"The payment of {cycle.label} was undone at the gateway ({cause})"
    draft.note(Kind.DISPUTED, text, cycle, cause=cause)
    if cycle.payments or cycle.status is CycleStatus.WAIVED:
        draft.alert(AlertKind.DISPUTE, cycle, f"{text}. Nothing is owed for it all the same.")
        return
    message = f"{text}. Once that is settled, mark the cycle paid or waive it."
    draft.alert(AlertKind.DISPUTE, cycle, message)
    dunning.make_unpaid(draft, cycle)
    cycle.dunning = None
    ending.withdraw_attempt(draft, cycle)
    ending.hold(draft, cause or "a dispute")
