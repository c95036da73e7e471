"""Authorize.Net's webhooks. They name a transaction or a profile, and say little else."""

import hmac
import json
from collections.abc import Mapping

from duely.billing.answers import RefundStatus
from duely.gateways.authorizenet.api import Api, AuthorizeNetOptions
from duely.gateways.news import MethodRevoked, MethodUpdated, News, PaymentChanged, RefundChanged
from duely.gateways.offer import money
from duely.gateways.protocol import BadSignature
from duely.gateways.replies import Json, read_first


def verified(options: AuthorizeNetOptions, headers: Mapping[str, str], body: bytes) -> Json:
    if options.signature_key is None:
        raise BadSignature("authorizenet.signature_key is not set")
    digest = hmac.digest(options.signature_key.get_secret_value().encode(), body, "sha512")
    given = headers.get("x-anet-signature", "").lower().encode()
    if not hmac.compare_digest(given, f"sha512={digest.hex()}".encode()):
        raise BadSignature("the X-ANET-Signature header is missing or wrong")
    return dict(json.loads(body))


async def news_of(api: Api, currency: str | None, event: Json) -> list[News]:
    id, subject = event["notificationId"], event["payload"]
    match event["eventType"].split(".")[2:]:
        case ["payment", "authcapture" | "fraud", _]:
            reference = subject.get("invoiceNumber")
            return [PaymentChanged(id=id, reference=reference, payment_id=subject["id"])]
        case ["payment", "refund", "created"] if subject["responseCode"] == 1:
            refund = read_first(await api.details(subject["id"]))["transaction"]
            refunded = RefundChanged(
                id=id,
                payment_id=refund.get("refTransId"),
                refund_id=refund["transId"],
                refund_reference=subject.get("invoiceNumber"),
                amount=money(refund["authAmount"], currency or refund["currencyCode"]),
                status=RefundStatus.SUCCEEDED,
            )
            return [refunded]
        case ["customer", "paymentProfile", "updated"]:
            return [MethodUpdated(id=id, token=subject["id"])]
        case ["customer", "paymentProfile", "deleted"]:
            return [MethodRevoked(id=id, token=subject["id"])]
    return []
