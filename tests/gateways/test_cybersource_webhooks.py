"""CyberSource notifies of a review's end, and that is only a reason to search."""

import hmac
import json
from base64 import b64encode

import pytest
from pydantic import SecretStr

from duely.gateways.cybersource import webhooks
from duely.gateways.protocol import BadSignature

KEY = b64encode(b"test_key").decode()
REFERENCE = "a" * 20


@pytest.fixture
def gateway_name():
    return "cybersource"


def signed(payload):
    event = {"eventType": "risk.casemanagement.decision.accept", "payload": payload}
    body = json.dumps(event).encode()
    signature = b64encode(hmac.digest(b"test_key", b"1." + body, "sha256")).decode()
    return {"v-c-signature": f"t=1;keyId=k;sig={signature}"}, body


def test_the_published_signature_is_accepted():
    header = "t=1617830804768;keyId=k;sig=CzHY47nzJgCSD/BREtSIb+9l/vfkaaL4qf9n8MNJ4CY="
    webhooks.verify(SecretStr(KEY), {"v-c-signature": header}, b"this is a decrypted payload")

    with pytest.raises(BadSignature):
        webhooks.verify(SecretStr(KEY), {"v-c-signature": header}, b"this is another payload")


@pytest.mark.parametrize(
    "payload",
    [
        {"data": {"referenceNumber": REFERENCE}},
        [{"data": {"clientReferenceInformation": {"code": REFERENCE}}}],
    ],
)
async def test_a_decision_names_the_payment_and_settles_nothing(rig, payload):
    [news] = await rig.connect(webhook_key=KEY).receive_webhook(*signed(payload))
    assert (news.kind, news.reference, news.answer) == ("payment", REFERENCE, None)


async def test_an_event_about_no_payment_is_no_news(rig):
    assert await rig.connect(webhook_key=KEY).receive_webhook(*signed({"data": {"id": "1"}})) == []


async def test_a_changed_or_unsigned_notification_is_refused_and_all_are_with_no_key(rig):
    gateway = rig.connect(webhook_key=KEY)
    headers, body = signed({"data": {"referenceNumber": REFERENCE}})

    for forgery in ((headers, body + b" "), ({}, body), ({"v-c-signature": "t=é;sig=é"}, body)):
        with pytest.raises(BadSignature):
            await gateway.receive_webhook(*forgery)
    with pytest.raises(BadSignature, match="not set"):
        await rig.gateway.receive_webhook(headers, body)
