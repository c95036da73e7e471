"""PayPal's orders, captures, refunds and vault tokens, in Duely's words."""

from duely.billing.answers import (
    Answer,
    DeclineClass,
    Declined,
    Known,
    Paid,
    Pending,
    RefundStatus,
    Unknown,
)
from duely.billing.money import Money
from duely.billing.payments.methods import Card, PaymentMethod, Rail
from duely.gateways.cards import card_or_none
from duely.gateways.declines import decline
from duely.gateways.offer import money
from duely.gateways.paypal import refusals
from duely.gateways.protocol import RefundAnswer
from duely.gateways.replies import Json, Reply

_REFUND_STATUSES = {
    "COMPLETED": RefundStatus.SUCCEEDED,
    "FAILED": RefundStatus.FAILED,
    "CANCELLED": RefundStatus.FAILED,
}


def order_answer(reply: Reply, rail: Rail) -> Answer:
    """An order is COMPLETED even when its capture was declined, so only the capture counts."""
    if not reply.ok:
        return refusals.of_order(reply)
    order = reply.body
    for unit in order.get("purchase_units", ()):
        for capture in unit.get("payments", {}).get("captures", ()):
            answer = capture_answer(capture, rail, _card(order.get("payment_source", {})))
            if isinstance(answer, Unknown):
                return answer
            return answer.model_copy(update={"intent_id": order.get("id")})
    if order["status"] == "PAYER_ACTION_REQUIRED":
        # Nobody is given the link, so nobody can complete it.
        return Declined(decline=decline(DeclineClass.ACTION_REQUIRED, order["status"]))
    return Unknown(reason=f"the order is {order['status']} and has no capture")


def capture_answer(capture: Json, rail: Rail, card: Card | None) -> Answer:
    if paid := paid_of(capture, card):
        return paid
    if capture["status"] == "PENDING":
        return Pending(gateway_id=capture["id"], amount=amount_of(capture), rail=rail)
    response = capture.get("processor_response", {})
    is_duplicate = response.get("response_code") in refusals.DUPLICATE_CODES
    if capture["status"] in ("DECLINED", "FAILED") and not is_duplicate:
        refusal = refusals.of_processor(response, card.brand if card else None)
        return Declined(decline=refusal, gateway_id=capture["id"])
    return Unknown(reason=f"the capture is {capture['status']}, perhaps as a duplicate")


def paid_of(capture: Json, card: Card | None = None) -> Known | None:
    is_paid = capture["status"] in ("COMPLETED", "PARTIALLY_REFUNDED", "REFUNDED")
    return Paid(gateway_id=capture["id"], amount=amount_of(capture), card=card) if is_paid else None


def refund_answer(refund: Json) -> RefundAnswer:
    status = _REFUND_STATUSES.get(refund["status"], RefundStatus.PENDING)
    return RefundAnswer(status=status, gateway_id=refund["id"], amount=amount_of(refund))


def amount_of(subject: Json) -> Money:
    return money(subject["amount"]["value"], subject["amount"]["currency_code"])


def method_of(token: Json) -> PaymentMethod:
    source = token["payment_source"]
    return PaymentMethod(
        gateway="paypal",
        customer=token.get("customer", {}).get("id"),
        token=token["id"],
        rail="card" if "card" in source else "wallet",
        card=_card(source),
    )


def _card(source: Json) -> Card | None:
    card = source.get("apple_pay", source).get("card", {})
    year, _, month = card.get("expiry", "").partition("-")
    return card_or_none(
        brand=card.get("brand", "").lower() or None,
        last4=card.get("last_digits"),
        expiry_month=month or None,
        expiry_year=year or None,
    )
