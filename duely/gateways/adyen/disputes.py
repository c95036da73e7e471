"""Adyen's chargebacks, which also stand for debits that the bank returned."""

from duely.gateways.adyen import declines, objects
from duely.gateways.news import DisputeClosed, DisputeOutcome, News, PaymentReversed
from duely.gateways.replies import Json

_OPENINGS = ("NOTIFICATION_OF_CHARGEBACK", "DISPUTE_OPENED_WITH_CHARGEBACK", "CHARGEBACK")
_RULINGS: dict[str, DisputeOutcome] = {
    "CHARGEBACK_REVERSED": "won",
    "PREARBITRATION_WON": "won",
    "SCHEME_ARBITRATION_WON": "won",
    "SECOND_CHARGEBACK": "lost",
    "PREARBITRATION_LOST": "lost",
    "SCHEME_ARBITRATION_LOST": "lost",
}
_DEADLINES: dict[str, DisputeOutcome] = {
    "ISSUER_RESPONSE_TIMEFRAME_EXPIRED": "won",
    "DISPUTE_DEFENSE_PERIOD_ENDED": "lost",
}
_INQUIRY_STATUSES = ("Unresponded", "Responded", "Expired")
EVENTS = (*_OPENINGS, *_RULINGS, *_DEADLINES)


def news_of(item: Json, reference: str | None, payment_id: str) -> list[News]:
    event, psp = item["eventCode"], item["pspReference"]
    bounce = declines.from_chargeback(item.get("paymentMethod"), item["additionalData"])
    about = {"reference": reference, "payment_id": payment_id, "dispute_id": psp}
    news: list[News] = []
    if event in _OPENINGS:  # Several events tell of one dispute.
        news.append(PaymentReversed(id=f"CHARGEBACK:{psp}", bounce=bounce, **about))
    if item["success"] == "true" and not bounce and (outcome := _outcome(item)):
        news.append(DisputeClosed(id=f"{event}:{psp}:{outcome}", outcome=outcome, **about))
    return news


def _outcome(item: Json) -> DisputeOutcome | None:
    event, details = item["eventCode"], item["additionalData"]
    status, has_code = details.get("disputeStatus"), bool(details.get("chargebackReasonCode"))
    if objects.rail_of(item.get("paymentMethod")) in ("sepa", "ach", "bacs") and not has_code:
        return None  # It could be the end of a bounce.
    if event in _DEADLINES:  # A request for information has deadlines too.
        return _DEADLINES[event] if has_code and status not in _INQUIRY_STATUSES else None
    if event == "CHARGEBACK" and status in ("Lost", "Accepted"):
        return "lost"
    return _RULINGS.get(event)
