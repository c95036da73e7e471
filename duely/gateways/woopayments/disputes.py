"""Disputes, which WooPayments tells only to the shop, and the shop only by changing the order."""

from duely.gateways.news import DisputeClosed, News, PaymentReversed
from duely.gateways.replies import Json

# Where the plugin puts an order when a dispute opens, is won and is lost.
_STATUSES = ("on-hold", "completed", "refunded")
_DISPUTED = ("needs_response", "under_review", "won", "lost")


def may_have_news(order: Json) -> bool:
    return order.get("status") in _STATUSES


def news_of(order: Json, intent: Json) -> list[News]:
    """A ruling comes with its opening, which the order does not show if it was an inquiry first."""
    dispute = (intent.get("charge") or {}).get("dispute")
    if not dispute or (status := dispute["status"]) not in _DISPUTED:
        return []
    id = dispute["id"]
    about = {"reference": order["created_via"], "payment_id": str(order["id"]), "dispute_id": id}
    news: list[News] = [PaymentReversed(id=id, **about)]
    if status in ("won", "lost"):
        # A ruling that overturns the last moves money, which tells it from an earlier one alike.
        moves = len(dispute.get("balance_transactions") or ())
        news.append(DisputeClosed(id=f"{id}/{status}/{moves}", outcome=status, **about))
    return news
