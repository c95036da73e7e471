"""PayPal's disputes, which also stand for inquiries and for warnings of a chargeback."""

from duely.gateways.news import DisputeClosed, DisputeOutcome, News, PaymentReversed
from duely.gateways.replies import Json

# The other codes do not say who is left with the money.
_OUTCOMES: dict[str | None, DisputeOutcome] = {
    "RESOLVED_SELLER_FAVOUR": "won",
    "CANCELED_BY_BUYER": "won",
    "RESOLVED_BUYER_FAVOUR": "lost",
}


def news_of(event_id: str, action: str, dispute: Json) -> list[News]:
    """`action` is what follows `CUSTOMER.DISPUTE.` in the event's type."""
    is_inquiry = dispute.get("dispute_life_cycle_stage") == "INQUIRY"
    if is_inquiry or dispute.get("dispute_channel") == "ALERT":
        return []
    id = dispute["dispute_id"]
    outcome = _OUTCOMES.get((dispute.get("dispute_outcome") or {}).get("outcome_code"))
    is_open = action != "RESOLVED" and dispute.get("status") != "RESOLVED"
    news: list[News] = []
    for transaction in dispute["disputed_transactions"]:
        capture = transaction["seller_transaction_id"]
        about = {"payment_id": capture, "dispute_id": id}
        if is_open or action == "CREATED":
            # The first uses up the ID of the capture's reversal, which names no dispute and would
            # pass for a new one after a win. The second lets a later dispute be heard.
            news += [reversal(capture, id), PaymentReversed(id=f"{id}/{capture}", **about)]
        if outcome and action == "RESOLVED":
            news.append(DisputeClosed(id=f"{event_id}/{capture}", outcome=outcome, **about))
    return news


def reversal(capture: str, dispute_id: str | None = None) -> PaymentReversed:
    return PaymentReversed(id=f"{capture}/reversed", payment_id=capture, dispute_id=dispute_id)
