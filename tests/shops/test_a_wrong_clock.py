"""A shop refuses a signature whose time is off, so the machine's own clock must not reach it."""

import time

from oauthlib.oauth1 import rfc5849

from tests.support.shops import settled


async def test_a_worker_that_is_two_days_fast_still_charges_and_orders(woocommerce, monkeypatch):
    monkeypatch.setattr(rfc5849, "generate_timestamp", lambda: str(int(time.time()) + 2 * 86_400))
    method = {"gateway": "woopayments", "customer": "cus_123", "token": "sandbox_paid"}

    story = await woocommerce.subscribe(payment_method=method)

    assert await story.amounts_paid() == ["20.00"]
    (written,) = await settled(story, "paid")
    assert [line["name"] for line in written["order"]["line_items"]] == ["Membership"]
