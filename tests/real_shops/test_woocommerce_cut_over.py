"""Takes over subscriptions of a real WooCommerce Subscriptions, which it makes there first."""

import os
from uuid import uuid4

import pytest

from duely.operations.audit.verify_old_systems import against_old_systems
from duely.operations.safeguards import charging
from duely.shops.woocommerce.api import WooCommerceApi
from tests.imports.exports import Moving, in_days
from tests.support.servers import eventually
from tests.support.shops import open_shop_stack

NAMES = {"url": "URL", "consumer_key": "KEY", "consumer_secret": "SECRET"}
SHOP = {name: os.environ.get(f"TEST_WOOCOMMERCE_{short}") for name, short in NAMES.items()}

pytestmark = pytest.mark.skipif(
    not all(SHOP.values()), reason="TEST_WOOCOMMERCE_URL or a key is unset"
)


@pytest.fixture(scope="module")
async def real_stack(temporal, tmp_path_factory):
    home, waits = tmp_path_factory.mktemp("cut_over"), {"timeout": 60, "poll_seconds": 2}
    async with open_shop_stack(temporal, home, "woocommerce", **SHOP, **waits) as stack:
        yield stack


@pytest.fixture
async def member(real_stack, tmp_path):
    async with WooCommerceApi(real_stack.settings.shop) as api:
        member = Member(Moving(real_stack, tmp_path), api)
        await member.subscribe()
        yield member


class Member:
    def __init__(self, moving, api):
        self.moving, self._api = moving, api

    async def subscribe(self):
        api, billing = self._api, {"email": f"{uuid4().hex}@example.com", "country": "DE"}
        self._account = (await api.post("/customers", {"email": billing["email"]}))["id"]
        product = await api.post("/products", {"name": "Club", "regular_price": "20"})
        terms = {"billing_period": "month", "billing_interval": 1, "payment_method": "bacs"}
        terms |= {"next_payment_date": f"{in_days(10):%Y-%m-%d %H:%M:%S}"}
        whose = {"customer_id": self._account, "billing": billing}
        lines = {"line_items": [{"product_id": product["id"], "quantity": 1}]}
        self._id = (await api.post("/subscriptions", terms | whose | lines))["id"]
        await self.change(transition_status="active")
        await self.moving.import_from("woocommerce")
        self.story = self.moving.story(f"wc_{self._id}")

    async def change(self, **body):
        await self._api.put(f"/subscriptions/{self._id}", body)

    async def stands(self, status, role):
        """With no next payment."""

        async def probe():
            old = await self._api.get(f"/subscriptions/{self._id}")
            account = await self._api.get(f"/customers/{self._account}")
            return (old["status"], old["next_payment_date_gmt"], account["role"]) == (
                status,
                "",
                role,
            )

        return await eventually(probe)


async def test_a_member_keeps_the_role_until_duely_ends_the_subscription(member):
    assert await member.moving.verdict(member.story, stop_old_system=True) == "activated"
    assert await member.stands("active", "subscriber")
    assert await against_old_systems(member.story.stack.services, lambda _: None) == []

    await member.story.cancel(now=True)
    assert await member.stands("cancelled", "customer")


async def test_one_that_was_only_put_on_hold_is_locked_and_then_watched(member):
    await member.change(status="on-hold")
    await member.story.activate(old_system_stopped=True)
    assert await member.stands("active", "subscriber")

    await member.change(transition_status="cancelled")
    services = member.story.stack.services

    async def is_stopped():
        return member.story.id in (await charging.status(services)).stopped_alone

    await eventually(is_stopped)
    assert (await member.story.show()).status == "active"
