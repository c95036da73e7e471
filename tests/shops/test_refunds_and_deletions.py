"""Refunds made in WooCommerce that moved no money or are Duely's own, and orders that vanish."""

import pytest

from duely.operations.shop import shop_changes
from duely.shops.woocommerce.api import WooCommerceApi
from tests.console.conftest import _cheap_hashes, desk_at  # noqa: F401
from tests.support.servers import eventually
from tests.support.shops import open_shop_storefront, settled, shop_alerts

SEND = "Send the refund of €5.00"


@pytest.fixture(scope="module")
async def woo(temporal, tmp_path_factory):
    async with open_shop_storefront(temporal, tmp_path_factory.mktemp("woo"), "woocommerce") as woo:
        yield woo


@pytest.fixture
async def delete(woo):
    async with WooCommerceApi(woo.settings.shop) as api:
        yield lambda path, **query: api._request("DELETE", path, query)


async def refunds_made(story, count=1):
    done = ["succeeded"] * count
    await story.shown_when(
        lambda s: [r.status for r in s.cycles[0].refunds] == done and not s.alerts
    )
    return (await settled(story, "paid"))[0]


@pytest.mark.parametrize(("label", "held"), [(SEND, 15), ("It went back another way", 20)])
async def test_the_alert_offers_to_send_the_refund_once(woo, label, held):
    story = await woo.subscribe()
    await settled(story, "paid")
    await story.sandbox("/_shop/refund", amount="5.00")
    await eventually(lambda: shop_alerts(story))

    async with desk_at(woo) as desk:
        form = (await desk.forms("/alerts"))[label]
        await form.send()
        await form.send()
        assert SEND not in await desk.forms("/alerts")

    order = await refunds_made(story)
    assert (len(order["refunds"]), await story.money_held()) == (1, held)
    assert (order["mails"], await woo.subjects(story)) == (["completed", "refund"], [])


async def test_it_is_not_offered_where_sending_would_add_a_refund_to_the_shop(woo):
    """The one that staff made would stay unpaired, and be offered again."""
    method = {"gateway": "woopayments", "customer": "cus_123", "token": "sandbox_paid"}
    story = await woo.subscribe(payment_method=method)
    await settled(story, "paid")
    await story.sandbox("/_shop/refund", amount="5.00")
    (alert,) = await eventually(lambda: shop_alerts(story))

    async with desk_at(woo) as desk:
        forms = await desk.forms("/alerts")
        await forms["It went back another way"].send()

    order = await refunds_made(story)
    assert (len(order["refunds"]), await story.money_held()) == (1, 20)
    assert SEND not in forms and "Otherwise remove it there" in alert


@pytest.mark.parametrize("has_answered", [False, True])
async def test_the_plugins_refund_is_duelys_own(woo, has_answered):
    """The shop has saved its refund when it asks Duely, and marks it after the answer."""
    story = await woo.subscribe()
    await settled(story, "paid")

    await story.sandbox("/_shop/refund", amount="5.00", through_gateway=has_answered)
    await eventually(lambda: shop_alerts(story))
    assert (await story.show()).cycles[0].refunds == []
    await story.refund(1, "5.00")

    order = await refunds_made(story)
    assert (len(order["refunds"]), await story.money_held()) == (1, 15)


async def test_the_alert_goes_with_a_refund_that_the_shop_deletes(woo, delete, monkeypatch):
    story = await woo.subscribe()
    await settled(story, "paid")
    await story.sandbox("/_shop/refund", amount="5.00")
    await eventually(lambda: shop_alerts(story))
    (order,) = await settled(story, "paid")
    monkeypatch.setattr(shop_changes, "OVERLAP", -shop_changes.OVERLAP)

    await delete(f"/orders/{order['id']}/refunds/{order['order']['refunds'][0]['id']}")

    await story.shown_when(lambda view: not view.alerts)
    assert await story.money_held() == 20


async def test_a_refund_takes_back_the_tax_that_the_books_do(woo):
    story = await woo.subscribe(
        lines=[
            {"name": "Tea", "unit_price": "10.00", "tax_rate": "7"},
            {"name": "Tin", "unit_price": "9.99", "tax_rate": "19", "tax_inclusive": True},
        ],
        billing_address={"country": "DE"},
    )

    await story.command("refund", cycle=1, line=2, amount="5.00")
    await story.command("refund", cycle=1, id="the rest")

    order = await refunds_made(story, 2)
    async with WooCommerceApi(woo.settings.shop) as api:
        refunds = [each async for each in api.each(f"/orders/{order['id']}/refunds")]
    taxes = sorted([item["total_tax"] for item in each["line_items"]] for each in refunds)
    assert (order["tax"], taxes) == ("2.30", [["-0.70", "-0.80"], ["-0.80"]])


@pytest.mark.parametrize("force", ["false", "true"])
async def test_an_order_that_is_trashed_or_deleted_raises_an_alert(woo, delete, monkeypatch, force):
    monkeypatch.setattr(shop_changes, "_CALLED_PER_POLL", 1)
    story, later = await woo.subscribe(payment_method={"gateway": "manual"}), await woo.subscribe()
    (order,) = await settled(story, "awaiting_payment")

    await delete(f"/orders/{order['id']}", force=force)

    (alert,) = await eventually(lambda: shop_alerts(story))
    assert ("deleted in the shop" in alert, await shop_alerts(later)) == (True, [])
    await story.command("waive", cycle=1)
    await story.shown_when(lambda view: not view.alerts)
