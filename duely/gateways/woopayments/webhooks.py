"""The shop's webhook, which carries an order that has changed."""

import base64
import hmac
import json
from collections.abc import Mapping

from pydantic import SecretStr

from duely.gateways.protocol import BadSignature
from duely.gateways.replies import Json


def signed_order(secret: SecretStr | None, headers: Mapping[str, str], body: bytes) -> Json:
    """Empty if the shop's webhook has none."""
    signature = headers.get("x-wc-webhook-signature", "")
    if not signature and body.startswith(b"webhook_id="):  # The ping that greets a new webhook.
        return {}
    if secret is None:
        raise BadSignature("woopayments.webhook_secret is not set")
    digest = hmac.digest(secret.get_secret_value().encode(), body, "sha256")
    if not hmac.compare_digest(base64.b64encode(digest), signature.encode()):
        raise BadSignature("the signature does not match woopayments.webhook_secret")
    # WooCommerce sends its own error as the body when it cannot read the order.
    order: Json = json.loads(body)
    return order
