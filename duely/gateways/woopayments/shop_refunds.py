"""Refunds of a checkout's order, which the shop shows and the connector does not follow."""

from duely.billing.answers import RefundStatus
from duely.gateways.news import News, RefundChanged
from duely.gateways.offer import money
from duely.gateways.replies import Json
from duely.gateways.woopayments.shop import REFUND_MARK, SUBSCRIPTION_MARK, meta_of


def may_have_news(order: Json) -> bool:
    marks = meta_of(order)
    is_checkouts = marks.get("_intent_id") and not marks.get(SUBSCRIPTION_MARK)
    return bool(is_checkouts and order["refunds"])


def news_of(order: Json, refunds: list[Json]) -> list[News]:
    return [
        RefundChanged(
            id=f"refund/{refund['id']}",
            payment_id=str(order["id"]),
            refund_id=str(refund["id"]),
            refund_reference=meta_of(refund).get(REFUND_MARK),
            amount=money(refund["amount"], order["currency"]),
            status=RefundStatus.SUCCEEDED,
        )
        for refund in refunds
        if _moved_money(refund)
    ]


def _moved_money(refund: Json) -> bool:
    """The plugin marks one that it was told of. A manual refund or a lost dispute has neither."""
    return bool(refund["refunded_payment"] or meta_of(refund).get("_wcpay_refund_id"))
