"""Verifies Stripe's events and picks out the news."""

import json

from duely.billing.answers import Paid
from duely.gateways.news import MethodRevoked, MethodUpdated, News, PaymentChanged, RefundChanged
from duely.gateways.protocol import BadSignature
from duely.gateways.replies import Json
from duely.gateways.stripe import disputes, objects
from duely.gateways.stripe.options import StripeOptions

_TOLERANCE_SECONDS = 300


def read(options: StripeOptions, signature: str | None, body: bytes) -> list[News]:
    import stripe

    if options.webhook_secret is None:
        raise BadSignature("stripe.webhook_secret is not set")
    try:
        secret = options.webhook_secret.get_secret_value()
        stripe.WebhookSignature.verify_header(body, signature, secret, _TOLERANCE_SECONDS)
        event = json.loads(body)
    except (stripe.SignatureVerificationError, ValueError, TypeError):
        # The SDK's message can quote part of the secret.
        raise BadSignature("the Stripe-Signature header is missing, wrong or stale") from None
    if "data" not in event or event.get("livemode") != options.live:
        return []
    event_type, subject = event["type"], event["data"]["object"]
    if event_type.startswith("charge.dispute."):
        return disputes.news_of(event_type.removeprefix("charge.dispute."), subject)
    news = _news(event["id"], event_type, subject)
    return [news] if news else []


def _news(id: str, event_type: str, subject: Json) -> News | None:
    reference = objects.mark(subject, objects.REFERENCE)
    match event_type.split("."):
        case ["payment_intent", "succeeded" | "payment_failed" | "canceled"]:
            return _payment(id, reference, subject) if reference else None
        case ["checkout", "session", _] | ["setup_intent", "succeeded" | "setup_failed"]:
            return PaymentChanged(id=id, reference=reference) if reference else None
        case ["refund", "created" | "updated" | "failed"] if subject.get("payment_intent"):
            return RefundChanged(
                id=id,
                payment_id=subject["payment_intent"],
                refund_id=subject["id"],
                refund_reference=reference,
                amount=objects.amount_of(subject),
                status=objects.refund_status(subject),
            )
        case ["payment_method", "automatically_updated" | "updated"]:
            return MethodUpdated(id=id, token=subject["id"], card=objects.card_of(subject))
        case ["payment_method", "detached"]:
            return MethodRevoked(id=id, token=subject["id"])
        case ["mandate", "updated"] if subject["status"] == "inactive":
            # A single-use mandate goes inactive by being used.
            if subject.get("type") != "single_use":
                return MethodRevoked(id=id, token=subject["payment_method"], mandate=subject["id"])
    return None


def _payment(id: str, reference: str, intent: Json) -> PaymentChanged:
    # Anything else is a hint: a failure is not final until the intent is cancelled, and a page
    # must be read for the method that it saved.
    is_final = intent["status"] == "succeeded" and not objects.mark(intent, objects.ON_PAGE)
    paid = Paid(gateway_id=intent["id"], charge_id=objects.charge_id(intent))
    return PaymentChanged(
        id=id,
        reference=reference,
        payment_id=intent["id"],
        answer=paid if is_final else None,
        amount=objects.amount_of(intent),
    )
