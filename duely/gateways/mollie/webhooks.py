"""Which payment a webhook of Mollie's is about. Nothing else in it is believed."""

import json
import re

from duely.gateways.protocol import BadSignature

_PAYMENT = r"tr_[A-Za-z0-9]{1,64}"


def payment_named(body: bytes) -> str | None:
    """None for an event about something else, such as the dashboard's test."""
    text = body.decode(errors="replace")
    if classic := re.fullmatch(f"id=({_PAYMENT})", text):
        return classic[1]
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        event = None
    # Mollie documents a chargeback's event both with and without the envelope.
    match event:
        case {"_embedded": {"entity": {"resource": "chargeback", "paymentId": str(id)}}} | {
            "resource": "chargeback",
            "paymentId": str(id),
        }:
            if re.fullmatch(_PAYMENT, id):
                return id
        case {"resource": "event", "type": "chargeback.received" | "chargeback.reversed"}:
            raise BadSignature("this event names no payment: have Mollie send the full payload")
        case {"resource": "event"}:
            return None
    raise BadSignature("this is not a Mollie payment's webhook")
