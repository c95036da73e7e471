"""Disputes, which WooPayments tells only to the shop, and the shop only by changing the order."""

import base64
import hmac
import json
from collections.abc import Mapping

from pydantic import SecretStr

from duely.gateways.news import DisputeClosed, News, PaymentReversed
from duely.gateways.protocol import BadSignature
from duely.gateways.replies import Json

# Where the plugin puts an order when a dispute opens, is won and is lost.
_STATUSES = ("on-hold", "completed", "refunded")
_DISPUTED = ("needs_response", "under_review", "won", "lost")


def order_to_ask_about(
    secret: SecretStr | None, headers: Mapping[str, str], body: bytes
) -> Json | None:
    """The order in the shop's webhook, if a dispute may have changed it. It can be checkout's."""
    signature = headers.get("x-wc-webhook-signature", "")
    if not signature and body.startswith(b"webhook_id="):  # The ping that greets a new webhook.
        return None
    if secret is None:
        raise BadSignature("woopayments.webhook_secret is not set")
    digest = hmac.digest(secret.get_secret_value().encode(), body, "sha256")
    if not hmac.compare_digest(base64.b64encode(digest), signature.encode()):
        raise BadSignature("the signature does not match woopayments.webhook_secret")
    # WooCommerce sends its own error as the body when it cannot read the order.
    order: Json = json.loads(body)
    return order if order.get("status") in _STATUSES else None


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
