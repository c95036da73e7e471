"""WooCommerce's webhooks have no timestamp and come late or never, so they are only hints."""

import base64
import hmac
import json
from collections.abc import Mapping

from duely.billing.errors import InvalidInput
from duely.shops.protocol import GONE, Sighting
from duely.shops.woocommerce.connector import sighting_of


def read_webhook(secret: str, headers: Mapping[str, str], body: bytes) -> Sighting | None:
    """None for the unsigned ping that greets a new webhook, and for news of anything else."""
    signature = headers.get("x-wc-webhook-signature", "")
    if not signature and body.startswith(b"webhook_id="):
        return None
    expected = base64.b64encode(hmac.digest(secret.encode(), body, "sha256"))
    if not hmac.compare_digest(expected, signature.encode()):
        raise InvalidInput("The signature does not match shop.webhook_secret")
    try:
        match headers.get("x-wc-webhook-topic"):
            case "order.updated":
                return sighting_of(json.loads(body))
            case "order.deleted":
                return Sighting(str(json.loads(body)["id"]), GONE)
            case _:
                return None
    except (ValueError, KeyError, TypeError):
        # WooCommerce sends its own error as the body when it cannot read the order.
        return None
