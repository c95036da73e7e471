"""WooCommerce's errors, credentials, lists and webhooks."""

import base64
import hmac
import math
import time
from datetime import UTC, datetime
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse

from duely.sandbox.shops.door import Refusal
from duely.sandbox.shops.oauth import is_signed, oauth_parameters
from duely.sandbox.store import Row

KEY, READ_ONLY_KEY, SECRET = "ck_sandbox", "ck_sandbox_read", "cs_sandbox"
WEBHOOK_SECRET = "sandbox-woocommerce"
_OAUTH_WINDOW = 15 * 60


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")


def error(status: int, code: str, message: str, **data: Any) -> Refusal:
    return Refusal(status, {"code": code, "message": message, "data": {"status": status} | data})


def invalid(parameter: str, cause: str) -> Refusal:
    message = f"Invalid parameter(s): {parameter}"
    return error(400, "rest_invalid_param", message, params={parameter: cause})


def denied(message: str) -> Refusal:
    return error(401, "woocommerce_rest_authentication_error", message)


def meta_of(row: Row) -> Row:
    return {entry["key"]: entry["value"] for entry in row.get("meta_data", ())}


class Keys:
    def __init__(self) -> None:
        self._nonces: set[str] = set()

    def authenticate(self, request: Request) -> None:
        secure = request.headers.get("x-forwarded-proto", request.url.scheme) == "https"
        key = (secure and _basic(request)) or self._oauth(request)
        if key == READ_ONLY_KEY and request.method != "GET":
            raise denied("The API key provided does not have write permissions.")

    def _oauth(self, request: Request) -> str:
        given = oauth_parameters(request)
        if given.get("oauth_consumer_key") not in (KEY, READ_ONLY_KEY):
            raise error(401, "woocommerce_rest_cannot_view", "Sorry, you cannot list resources.")
        if not is_signed(request, f"{SECRET}&"):
            raise denied("Invalid signature - provided signature does not match.")
        if abs(time.time() - int(given["oauth_timestamp"])) > _OAUTH_WINDOW:
            raise denied("Invalid timestamp.")
        if given["oauth_nonce"] in self._nonces:
            raise denied("Invalid nonce - nonce has already been used.")
        self._nonces.add(given["oauth_nonce"])
        return given["oauth_consumer_key"]


def _basic(request: Request) -> str | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    key, _, secret = base64.b64decode(encoded if scheme == "Basic" else "").decode().partition(":")
    if key not in (KEY, READ_ONLY_KEY):
        return None
    if secret != SECRET:
        raise denied("Consumer secret is invalid.")
    return key


def page_of(rows: list[Row], query: dict[str, str]) -> JSONResponse:
    """`rows` come oldest first. Filters that WooCommerce does not know are ignored."""
    size, number = int(query.get("per_page", 10)), int(query.get("page", 1))
    if not 1 <= size <= 100:
        raise invalid("per_page", "per_page must be between 1 (inclusive) and 100 (inclusive)")
    for parameter, field in (
        ("include", "id"),
        ("customer", "customer_id"),
        ("created_via", "created_via"),
    ):
        if parameter in query:
            wanted = query[parameter].split(",")
            rows = [row for row in rows if str(row[field]) in wanted]
    for parameter, field in (("after", "date_created"), ("modified_after", "date_modified")):
        if parameter in query:
            rows = [row for row in rows if row[f"{field}_gmt"] > query[parameter]]
    statuses = query.get("status", "any").split(",")
    if "any" in statuses:
        rows = [row for row in rows if row.get("status") not in ("trash", "checkout-draft")]
    else:
        rows = [row for row in rows if row["status"] in statuses]
    if query.get("orderby") == "modified":
        rows.sort(key=lambda row: row["date_modified_gmt"])
    if query.get("order", "desc") == "desc":
        rows.reverse()
    page = rows[(number - 1) * size : number * size]
    if fields := query.get("_fields"):
        page = [{name: row[name] for name in fields.split(",") if name in row} for row in page]
    totals = {"X-WP-Total": str(len(rows)), "X-WP-TotalPages": str(math.ceil(len(rows) / size))}
    return JSONResponse(page, headers=totals)


def webhook_headers(body: bytes) -> dict[str, str]:
    signature = base64.b64encode(hmac.digest(WEBHOOK_SECRET.encode(), body, "sha256"))
    return {"X-WC-Webhook-Topic": "order.updated", "X-WC-Webhook-Signature": signature.decode()}
