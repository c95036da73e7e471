"""The example plugin, run by PHP against the real API."""

import asyncio
import json
import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.support.api import open_api
from tests.support.servers import free_port
from tests.support.shops import settled, shop_alerts

pytestmark = pytest.mark.skipif(not shutil.which("php"), reason="needs PHP")

ADDRESS = {
    "first_name": "Mira",
    "last_name": "Okonkwo",
    "company": "",
    "address_1": "12 Example Lane",
    "address_2": "",
    "city": "Sampleton",
    "state": "CA",
    "postcode": "94000",
    "country": "US",
    "phone": "",
}
COFFEE = {
    "name": "House blend",
    "product_id": 1012,
    "variation_id": 0,
    "quantity": 2,
    "subtotal": "35.00",
    "subtotal_tax": "2.89",
    "taxes": {"total": {"1": "2.89"}},
}
POSTAGE = {"name": "Flat rate", "quantity": 1, "total": "4.99", "total_tax": "0.41"}
NUMBERS = count(7000)


class WordPress:
    """A shop with one paid order, whose customer is signed in."""

    def __init__(self, stack, api):
        self.api, self.number = api, next(NUMBERS)
        self.story = stack.story(id=f"wc_{self.number}_11")
        self.order = {
            "id": self.number,
            "customer_id": self.number,
            "created_via": "store-api",
            "currency": "USD",
            "prices_include_tax": False,
            "date_paid": datetime.now(UTC).isoformat(timespec="seconds"),
            "billing_email": "mira@example.com",
            "billing": ADDRESS,
            "shipping": ADDRESS,
            "payment_method": "stripe",
            "meta": {"_stripe_customer_id": "cus_123", "_stripe_source_id": "pm_card_visa"},
            "line_items": {"11": COFFEE},
            "shippings": [POSTAGE | {"taxes": {"total": {"1": "0.41"}}}],
            "taxes": [{"rate_id": 1, "rate_percent": 8.25}],
        }

    async def fire(self, *hooks, **changes):
        scene = {
            "url": str(self.api.base_url).rstrip("/"),
            "key": self.api.headers["authorization"].split()[1],
            "products": {1012: {"duely_interval": "1 month"}},
            "order": self.order,
            "user": self.number,
            "hooks": hooks,
        }
        harness = Path(__file__).with_name("wordpress.php")
        php = await asyncio.create_subprocess_exec(
            "php", harness, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        printed, warnings = await php.communicate(json.dumps(scene | changes).encode())
        assert (php.returncode, warnings) == (0, b"")
        return json.loads(printed)

    async def pay(self, **changes):
        statuses = ("processing", "completed")
        hooks = ([f"woocommerce_order_status_{status}", self.number] for status in statuses)
        return await self.fire(*hooks, **changes)

    async def subscriptions(self):
        listed = await self.api.get("/v1/subscriptions", params={"customer": self.number})
        return [subscription["id"] for subscription in listed.json()["data"]]


@pytest.fixture(scope="module")
async def api(woocommerce):
    async with open_api(woocommerce) as http:
        yield http


@pytest.fixture
def wordpress(woocommerce, api):
    return WordPress(woocommerce, api)


async def test_a_paid_checkout_renews_at_the_same_total_into_the_same_account(wordpress):
    story = wordpress.story

    # The second run has forgotten the first, as after a lost answer.
    for _ in range(2):
        assert (await wordpress.pay())["notes"] == [f"Duely subscription {story.id} has started."]
    assert await wordpress.subscriptions() == [story.id]
    assert await story.charges() == []

    await story.renew_now(cycle=2)

    (renewal,) = await settled(story, "paid")
    assert (renewal["total"], renewal["tax"]) == ("43.29", "3.30")
    assert renewal["order"]["customer_id"] == wordpress.number
    assert await shop_alerts(story) == []


async def test_a_price_that_includes_tax_stays_the_same(wordpress):
    wordpress.order |= {"prices_include_tax": True, "payment_method": "bacs", "shippings": []}
    wordpress.order["line_items"] = {
        "11": COFFEE | {"subtotal": "36.9515", "subtotal_tax": "3.0485"}
    }

    await wordpress.pay()

    assert str((await wordpress.story.show()).cycles[0].total) == "40.00"


@pytest.mark.parametrize(
    "change",
    [{"created_via": "DLYRENEWAL"}, {"line_items": {"11": COFFEE | {"product_id": 5}}}],
    ids=["a renewal order", "a product that does not renew"],
)
async def test_other_orders_start_nothing(wordpress, change):
    wordpress.order |= change

    assert (await wordpress.pay())["notes"] == []
    assert await wordpress.subscriptions() == []


async def test_a_signup_is_tried_again_only_if_that_can_help(wordpress):
    paid = ["woocommerce_order_status_processing", wordpress.number]
    down = await wordpress.fire(paid, url=f"http://127.0.0.1:{free_port()}")
    assert down["later"] == [["duely_sign_up", wordpress.number, 2]]

    wordpress.order["meta"] = {}
    refused = await wordpress.fire(paid)
    assert refused["later"] == []
    assert "payment_method.token" in refused["notes"][0]


async def test_only_its_own_customer_gets_into_a_subscriptions_portal(wordpress):
    await wordpress.pay()
    click, query = ["admin_post_duely_portal"], {"id": wordpress.story.id, "_wpnonce": "good"}

    account = await wordpress.fire(["woocommerce_account_dashboard"])
    assert f"action=duely_portal&amp;id={wordpress.story.id}" in account["page"]
    assert "/portal/" in (await wordpress.fire(click, query=query))["redirect"]

    for changes in ({"query": query, "user": 1}, {"query": query | {"_wpnonce": "stale"}}):
        did = await wordpress.fire(click, **changes)
        assert (did["died"], "redirect" in did) == (403, False)
