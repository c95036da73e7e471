"""CyberSource's webhooks. They only say which payment to search for, so a replay does no harm."""

import hmac
import json
from base64 import b64decode, b64encode
from collections.abc import Mapping

from pydantic import SecretStr

from duely.gateways.news import News, PaymentChanged
from duely.gateways.protocol import BadSignature


def verify(key: SecretStr | None, headers: Mapping[str, str], body: bytes) -> None:
    if key is None:
        raise BadSignature("cybersource.webhook_key is not set")
    pairs = (part.strip().partition("=") for part in headers.get("v-c-signature", "").split(";"))
    given = {name: value.encode() for name, _, value in pairs}
    signed = given.get("t", b"") + b"." + body
    right = b64encode(hmac.digest(b64decode(key.get_secret_value()), signed, "sha256"))
    if not hmac.compare_digest(right, given.get("sig", b"")):
        raise BadSignature("the v-c-signature header is missing or wrong")


def news_of(body: bytes) -> list[News]:
    event = json.loads(body)
    payload = event.get("payload") or []
    news: list[News] = []
    for entry in payload if isinstance(payload, list) else [payload]:
        subject = entry.get("data") or {}
        marks = subject.get("clientReferenceInformation") or {}
        if reference := marks.get("code") or subject.get("referenceNumber"):
            id = f"{reference}/{event.get('eventType')}"
            news.append(PaymentChanged(id=id, reference=reference))
    return news
