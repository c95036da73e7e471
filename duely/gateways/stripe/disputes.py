"""Stripe's disputes, which also stand for inquiries and for debits that the bank returned."""

from duely.billing.answers import DeclineClass
from duely.gateways.declines import classes, decline
from duely.gateways.news import DisputeClosed, News, PaymentReversed
from duely.gateways.replies import Json

# These reasons are the bank's, and any other is the customer's.
_BOUNCES: dict[str, DeclineClass] = classes(
    soft="insufficient_funds", hard="incorrect_account_details bank_cannot_process check_returned"
)


def news_of(action: str, dispute: Json) -> list[News]:
    """`action` is what follows `charge.dispute.` in the event's type."""
    status, payment = dispute["status"], dispute.get("payment_intent")
    if status == "prevented" and action == "funds_withdrawn":
        status = "lost"  # It was prevented by giving the customer the money.
    if status.startswith("warning_") or status == "prevented" or not payment:
        return []
    id, reason = dispute["id"], dispute["reason"]
    bounce = decline(_BOUNCES[reason], reason) if reason in _BOUNCES else None
    news: list[News] = []
    if action in ("created", "funds_withdrawn"):
        news.append(PaymentReversed(id=id, payment_id=payment, bounce=bounce, dispute_id=id))
    if status in ("won", "lost") and not bounce:
        # Several events tell of one ruling, and one that overturns it moves the money again.
        ruling = f"{id}/{status}/{len(dispute.get('balance_transactions', ()))}"
        news.append(DisputeClosed(id=ruling, payment_id=payment, outcome=status, dispute_id=id))
    return news
