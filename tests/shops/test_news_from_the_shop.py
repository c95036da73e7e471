"""What staff do in the shop comes back to the ledger once, and does not echo."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from duely.ledger.tables.timeline import outbox
from duely.operations.shop.shop_changes import poll
from duely.operations.shop.shop_status import shop_status
from duely.web.app import create_app
from tests.support.servers import eventually, serving
from tests.support.shops import open_shop_stack, settled, shop_alerts, with_shop
from tests.support.signups import card

MANUAL = {"gateway": "manual"}


@pytest.fixture(scope="module")
async def hooked(temporal, tmp_path_factory):
    """WooCommerce and the gateways send webhooks, nothing is polled, and no wait runs out."""
    home = tmp_path_factory.mktemp("hooked")
    waits = {"poll_seconds": 3600, "lost_reply_wait": 3600, "timeout": 60}
    own_plugins = {"payment_methods": {"adyen": "adyen"}}
    async with (
        open_shop_stack(temporal, home, "woocommerce", **waits, **own_plugins) as stack,
        serving(create_app(stack.services)) as url,
    ):
        await stack.sandbox.post("/_config", webhook_base=url, webhook_double=True)
        stack.url = url
        yield stack


async def refunds_of(story):
    return [str(refund.amount) for refund in (await story.show()).cycles[0].refunds]


async def stop_waiting_for_the_shop(story):
    """A refund from the gateway is held back, in case the shop is about to report it too."""
    held_back = update(outbox).filter_by(channel="shop_order", subscription_id=story.id, tries=0)
    async with story.stack.services.ledger.statement() as connection:
        await connection.execute(held_back.values(available_at=datetime.now(UTC)))


async def test_a_manual_order_marked_paid_in_the_shop_pays_its_cycle(shop):
    story = await shop.subscribe(payment_method=MANUAL)
    await story.advance(days=31)
    await settled(story, "awaiting_payment", "awaiting_payment")

    await story.sandbox("/_shop/mark_paid", cycle=2)

    shown = await story.shown_when(lambda s: s.cycles[1].status == "paid")
    assert shown.cycles[0].status == "manual"
    assert await shop_alerts(story) == []


async def test_a_debit_moved_along_in_the_shop_is_still_collected(shop):
    story = await shop.subscribe("sandbox_pending")
    await settled(story, "awaiting_payment")

    await story.sandbox("/_shop/mark_paid")

    (alert,) = await eventually(lambda: shop_alerts(story))
    assert "paid in the shop, and awaiting payment in Duely" in alert
    assert (await story.show()).cycles[0].status == "pending"


async def test_two_like_refunds_of_a_transfer_in_the_shop_are_two_in_the_ledger(shop):
    story = await shop.subscribe(payment_method=MANUAL)
    await story.mark_paid()
    await settled(story, "paid")

    for count in (1, 2):
        await story.sandbox("/_shop/refund", amount="5.00")
        await story.shown_when(lambda s, count=count: len(s.cycles[0].refunds) == count)

    (order,) = await settled(story, "paid")
    assert len(order["refunds"]) == 2
    assert await refunds_of(story) == ["5.00", "5.00"]
    assert await shop_alerts(story) == []


@pytest.mark.parametrize(("outside", "held"), [(False, 15), (True, 20)])
async def test_a_refund_that_moved_no_money_is_booked_only_once_it_is_made(shop, outside, held):
    story = await shop.subscribe()
    await settled(story, "paid")

    await story.sandbox("/_shop/refund", amount="5.00")

    [alert] = await eventually(lambda: shop_alerts(story))
    assert f"duely refund {story.id} --cycle 1 --amount 5.00" in alert
    assert await refunds_of(story) == []

    await story.refund(1, "5.00", outside=outside)

    # The alert goes while the refund is still pending.
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    await story.shown_when(lambda view: not view.alerts)
    (order,) = await settled(story, "paid")
    assert (len(order["refunds"]), await refunds_of(story)) == (1, ["5.00"])
    assert await story.money_held() == held


async def test_polls_queue_a_change_once_however_far_the_relay_is_behind(own_stack):
    async with (
        own_stack(with_worker=False) as plain,
        with_shop(plain, "woocommerce", poll_seconds=0.001) as quick,
    ):
        async with with_shop(plain, "woocommerce") as stack, stack.worker():
            story = await stack.subscribe()
            await settled(story, "paid")
        # The worker's own last poll may have queued one as it stopped.
        before = (await shop_status(quick.services)).waiting
        await story.sandbox("/_shop/refund", amount="5.00")

        for _ in range(3):
            await poll(quick.services)

        assert (await shop_status(quick.services)).waiting == before + 1


async def test_a_webhook_brings_a_payment_back(hooked):
    story = await hooked.subscribe(payment_method=MANUAL)
    await settled(story, "awaiting_payment")

    await story.sandbox("/_shop/mark_paid", transaction_id="bank-77")

    await story.shown_when(lambda s: s.cycles[0].status == "paid")
    (order,) = await settled(story, "paid")
    assert (order["transaction_id"], order["mails"]) == ("bank-77", ["on-hold", "processing"])


@pytest.mark.parametrize("first", ["shop", "gateway", "neither"])
async def test_a_refund_that_shop_and_gateway_both_report_counts_once(hooked, first):
    story = await hooked.subscribe(payment_method=card("sandbox_paid", "adyen"))
    await settled(story, "paid")
    reports = [("/_shop/refund", {"through_gateway": True}), ("/_dashboard_refund", {})]

    for route, body in reversed(reports) if first == "gateway" else reports:
        await story.sandbox(route, amount="5.00", **body)
        if first != "neither":
            await eventually(lambda: refunds_of(story))
    # Once this later one is through on both sides, so is all news of the first.
    await story.sandbox("/_dashboard_refund", amount="1.00")
    await story.shown_when(lambda s: {r.amount for r in s.cycles[0].refunds} == {1, 5})
    await stop_waiting_for_the_shop(story)

    (order,) = await settled(story, "paid")
    assert sorted(refund["amount"] for refund in order["refunds"]) == ["1.00", "5.00"]
    assert sorted(await refunds_of(story)) == ["1.00", "5.00"]
    assert await shop_alerts(story) == []


async def test_a_bounced_payment_puts_the_order_back_on_hold(hooked):
    story = await hooked.subscribe()
    await settled(story, "paid")

    await story.sandbox("/_bounce")

    await settled(story, "awaiting_payment")
    assert (await story.show()).cycles[0].status == "unpaid"


async def test_a_refund_that_fails_later_raises_an_alert(hooked):
    story = await hooked.subscribe()
    await story.command("refund", cycle=1, amount="5.00")
    await story.shown_when(lambda s: s.cycles[0].refunds[0].status == "succeeded")
    await settled(story, "paid")

    await story.sandbox("/_fail_refund")

    (alert,) = await eventually(lambda: shop_alerts(story))
    assert "still shows refund 1, which failed" in alert


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("webhook_id=1", {}, 200),
        ('{"id": 1}', {}, 400),
        ('{"id": 1}', {"X-WC-Webhook-Signature": "d3Jvbmc="}, 400),
        ('{"id": 1}', {"X-WC-Webhook-Signature": "é".encode()}, 400),
    ],
)
async def test_only_the_ping_gets_in_unsigned(hooked, body, headers, status):
    address = f"{hooked.url}/webhooks/shop/woocommerce"

    reply = await hooked.sandbox.http.post(address, content=body, headers=headers)

    assert reply.status_code == status
