"""A dispute ends by the gateway's webhook or, where that never comes, by `duely dispute`."""

from decimal import Decimal

import pytest

from duely.billing.errors import Refused
from tests.support.cli import run_cli

YEARLY = {"interval": "1 year", "lines": [{"name": "Membership", "unit_price": "1200.00"}]}


def dispute_of(view):
    return view.cycles[0].attempts[0].dispute


async def dispute(story):
    await story.sandbox("/_dispute")
    return await story.shown_when(lambda view: view.status == "on_hold")


@pytest.fixture(params=["stripe", "adyen", "command"])
async def story(shop, request):
    """1,200.00 a year from 1 March, disputed on 1 July. `story.end(outcome)` ends the dispute."""
    is_told = request.param != "command"
    story = await shop.subscribe(request.param if is_told else "stripe", **YEARLY)
    await story.advance(to="2027-07-01T09:00:00Z")
    await dispute(story)
    await story.advance(days=1)

    async def end(outcome):
        async with shop.webhooks(**{"double" if is_told else "drop": 1}):
            await story.sandbox("/_close_dispute", outcome=outcome)
        if not is_told:
            ran = await run_cli(shop.stack, "dispute", story.id, "--cycle", 1, "--outcome", outcome)
            assert ran.status == 0, ran.err
        return await story.shown_when(lambda view: dispute_of(view) == outcome)

    story.end = end
    return story


async def test_a_win_restores_the_payment_and_moves_no_date(story):
    assert ((await story.show()).owed, await story.money_held()) == (1200, 0)

    view = await story.end("won")

    assert (view.status, view.owed, view.balance, view.alerts) == ("active", 0, 0, [])
    assert f"{view.paid_through:%F}" == f"{view.next_payment.at:%F}" == "2028-03-01"
    assert [entry.kind for entry in view.timeline].count("payment.dispute_won") == 1
    await story.refund(1, "200.00")
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    assert await story.money_held() == 1000
    await story.advance(to="2028-03-01T08:00:00Z")
    assert await story.charges() == [(1, "paid")]
    await story.advance(days=1)
    assert await story.amounts_paid() == ["1200.00", "1200.00"]


async def test_a_loss_leaves_the_order_owed_and_it_is_never_charged_again(story):
    view = await story.end("lost")

    assert (view.status, view.owed, view.next_payment) == ("on_hold", 1200, None)
    assert (view.cycles[0].status, view.paid_through) == ("unpaid", None)
    with pytest.raises(Refused, match="disputed"):
        await story.renew_now()
    with pytest.raises(Refused):
        await story.refund(1)
    await story.advance(days=60)
    assert (await story.charges(), await story.money_held()) == ([(1, "paid")], 0)

    await story.waive(1)

    view = await story.show()
    assert (view.status, view.owed, view.alerts) == ("active", 0, [])


async def test_a_win_after_mark_paid_replaces_that_payment_with_an_alert(shop):
    story = await shop.subscribe("stripe")
    await dispute(story)
    await story.mark_paid(1)

    await story.sandbox("/_close_dispute", outcome="won")

    view = await story.shown_when(lambda view: dispute_of(view) == "won")
    assert (view.owed, [alert.kind for alert in view.alerts]) == (0, ["double_charge"])
    await story.refund(1)
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    assert await story.money_held() == 0
    with pytest.raises(Refused, match="Nothing is left"):
        await story.refund(1, "0.01")


async def test_a_win_after_the_period_starts_a_new_one_that_is_charged_3_days_later(shop):
    story = await shop.subscribe("stripe")
    await dispute(story)
    await story.advance(to="2027-05-10T09:00:00Z")

    await story.sandbox("/_close_dispute", outcome="won")

    view = await story.shown_when(lambda view: view.status == "active")
    assert (f"{view.next_payment.at:%F}", view.next_payment.total) == ("2027-05-13", 20)
    assert await story.charges() == [(1, "paid")]
    await story.advance(days=4)
    periods = [f"{c.period_start:%d %b} {c.period_end:%d %b}" for c in (await story.show()).cycles]
    assert (periods, await story.money_held()) == (["01 Mar 01 Apr", "10 May 10 Jun"], 40)


async def test_a_lost_dispute_takes_back_the_balance_that_came_from_its_payment(shop):
    story = await shop.subscribe("stripe")
    await story.advance(to="2027-03-02T09:00:00Z")
    await story.change({"lines": [{"name": "Light", "unit_price": "5.00"}], "when": "now"})
    await dispute(story)

    await story.sandbox("/_close_dispute", outcome="lost")

    view = await story.shown_when(lambda view: dispute_of(view) == "lost")
    assert (view.balance, view.owed) == (0, Decimal("5.49"))


async def test_an_inquiry_changes_nothing(shop, gateway):
    story = await shop.subscribe(gateway)

    await story.sandbox("/_inquiry")
    await story.sandbox("/_close_inquiry")
    await shop.all_news_applied()

    view = await story.show()
    assert (view.status, view.owed, view.alerts, dispute_of(view)) == ("active", 0, [], None)


async def test_the_command_needs_an_open_dispute_and_a_known_outcome(shop):
    story = await shop.subscribe("stripe")

    for outcome, code in (("won", "not_open"), ("lost", "not_open"), ("drawn", "invalid_input")):
        asked = ("dispute", story.id, "--cycle", 1, "--outcome", outcome, "--json")
        assert (await run_cli(shop.stack, *asked)).error["code"] == code

    assert (await story.show()).status == "active"
