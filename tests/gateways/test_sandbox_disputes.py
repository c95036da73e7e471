"""What inquiries and disputes do to the sandbox's record of money."""

import pytest

only_once = pytest.mark.parametrize("gateway_name", ["stripe"])


async def standing(rig):
    return [(row["outcome"], row["dispute"], row["held"]) for row in await rig.record()]


async def test_only_an_open_or_lost_dispute_takes_the_money(rig):
    await rig.send()
    assert await standing(rig) == [("paid", None, "19.99")]

    for route, body, stage, held in [
        ("inquiry", {}, "inquiry", "19.99"),
        ("close_inquiry", {}, "inquiry_closed", "19.99"),
        ("dispute", {}, "open", "0.00"),
        ("close_dispute", {"outcome": "won"}, "won", "19.99"),
        ("close_dispute", {"outcome": "lost"}, "lost", "0.00"),
    ]:
        await rig.event(route, **body)
        assert await standing(rig) == [("paid", stage, held)]


@only_once
async def test_a_payment_can_be_refunded_again_after_a_win(rig):
    paid = await rig.send()
    await rig.event("dispute")
    assert (await rig.gateway.refund(rig.refund(paid, 500))).status == "failed"

    await rig.event("close_dispute", outcome="won")

    assert (await rig.gateway.refund(rig.refund(paid, 500))).status == "succeeded"
    assert await standing(rig) == [("paid", "won", "14.99")]


@only_once
async def test_a_ruling_finds_the_disputed_charge_behind_a_later_one(rig):
    await rig.send()
    await rig.event("dispute")
    await rig.send()

    await rig.event("close_dispute", outcome="lost")

    assert await standing(rig) == [("paid", "lost", "0.00"), ("paid", None, "19.99")]


@only_once
@pytest.mark.parametrize(
    ("before", "route", "body", "status"),
    [
        ("inquiry", "close_dispute", {"outcome": "won"}, 404),
        ("bounce", "close_dispute", {"outcome": "lost"}, 404),
        ("dispute", "close_dispute", {"outcome": "won", "cycle": 2}, 404),
        ("dispute", "close_dispute", {}, 400),
        ("dispute", "close_inquiry", {}, 404),
        ("dispute", "inquiry", {}, 404),
    ],
)
async def test_a_step_that_does_not_fit_changes_nothing(rig, before, route, body, status):
    await rig.send()
    await rig.event(before)
    was = await standing(rig)

    whose = {"subscription": rig.subscription}
    reply = await rig.http.post(f"{rig.url}/_{route}", json=whose | body)

    assert (reply.status_code, await standing(rig)) == (status, was)
