"""Verifies Stripe's events and picks out the news."""

import json

from duely.billing.answers import DeclineClass, Paid
from duely.gateways.declines import classes, decline
from duely.gateways.news import (
    MethodRevoked,
    MethodUpdated,
    News,
    PaymentChanged,
    PaymentReversed,
    RefundChanged,
)
from duely.gateways.protocol import BadSignature
from duely.gateways.replies import Json
from duely.gateways.stripe import objects
from duely.gateways.stripe.money import UNITS
from duely.gateways.stripe.options import StripeOptions

_TOLERANCE_SECONDS = 300
# A debit that fails after it succeeded comes as a dispute. These reasons are the bank's, and any
# other is the customer's.
_BOUNCES: dict[str, DeclineClass] = classes(
    soft="insufficient_funds", hard="incorrect_account_details bank_cannot_process check_returned"
)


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
    news = _news(event["id"], event["type"], event["data"]["object"])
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
                amount=UNITS.money(subject["amount"], subject["currency"]),
                status=objects.refund_status(subject),
            )
        case ["charge", "dispute", "created" | "funds_withdrawn"]:
            return _reversal(subject)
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
    return PaymentChanged(
        id=id,
        reference=reference,
        payment_id=intent["id"],
        answer=Paid(gateway_id=intent["id"]) if is_final else None,
        amount=UNITS.money(intent["amount"], intent["currency"]),
    )


def _reversal(dispute: Json) -> PaymentReversed | None:
    is_only_an_inquiry = dispute["status"].startswith("warning_")
    if is_only_an_inquiry or not dispute.get("payment_intent"):
        return None
    reason = dispute["reason"]
    return PaymentReversed(
        id=dispute["id"],  # Two events tell of one dispute.
        payment_id=dispute["payment_intent"],
        bounce=decline(_BOUNCES[reason], reason) if reason in _BOUNCES else None,
    )
