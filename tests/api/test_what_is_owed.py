"""`owed`, `balance` and `next_payment`, each held to what the gateway is then asked for."""

from tests.support.cli import run_cli
from tests.support.signups import SOFT

SECOND_OF_MARCH = "2027-03-02T09:00:00Z"


def priced(amount):
    return {"lines": [{"name": "Membership", "unit_price": amount}]}


def payment_in(answer):
    coming = answer["next_payment"]
    return coming and (coming["at"][:10], coming["total"])


async def figures(api, story):
    shown = (await api.get(f"/v1/subscriptions/{story.id}")).json()
    printed = (await run_cli(story.stack, "show", story.id, "--json")).json
    found, again = [
        (each["owed"], each["balance"], each["carried"], payment_in(each))
        for each in (shown, printed)
    ]
    assert found == again
    return found


async def preview(api, story, change):
    response = await api.post(f"/v1/subscriptions/{story.id}/change/preview", json=change)
    return response.raise_for_status().json()


async def test_the_next_payment_is_the_charge_after_the_balance(stack, api):
    story = await stack.subscribe()
    await story.advance(to=SECOND_OF_MARCH)
    assert await figures(api, story) == ("0.00", "0.00", "0.00", ("2027-04-01", "20.00"))

    await story.change(priced("12.00") | {"when": "now"})

    assert await figures(api, story) == ("0.00", "7.74", "-7.74", ("2027-04-01", "4.26"))
    text = " ".join((await run_cli(stack, "show", story.id)).out.split())
    assert "Balance 7.74 EUR Next payment 4.26 EUR on 1 Apr 2027" in text
    await story.advance(days=31)
    assert await story.amounts_paid() == ["20.00", "4.26"]
    assert await figures(api, story) == ("0.00", "0.00", "0.00", ("2027-05-01", "12.00"))


async def test_a_preview_gives_the_charge_now_and_the_one_after_it(stack, api):
    for change, now, then in (
        (priced("40.00"), "19.36", ("2027-04-01", "40.00")),
        (priced("12.00") | {"when": "now"}, "0.00", ("2027-04-01", "4.26")),
        (priced("12.00"), "0.00", ("2027-04-01", "12.00")),
        # 0.33 would be left, which is under the gateway's minimum.
        (priced("10.00") | {"when": "now"}, "0.00", ("2027-04-01", "0.00")),
    ):
        story = await stack.subscribe()
        await story.advance(to=SECOND_OF_MARCH)

        offer = await preview(api, story, change)

        assert (offer["total"], payment_in(offer)) == (now, then)
        await story.change(change)
        await story.advance(days=31)
        charged = [total for total in ("20.00", now, then[1]) if total != "0.00"]
        assert await story.amounts_paid() == charged


async def test_a_declined_renewal_is_owed_and_its_retry_is_the_next_payment(stack, api):
    story = await stack.subscribe()
    await story.sandbox("/_script", tokens=[SOFT])

    await story.advance(to="2027-04-01T10:00:00Z")

    assert await figures(api, story) == ("20.00", "0.00", "0.00", ("2027-04-02", "20.00"))
    await story.advance(days=1)
    assert await figures(api, story) == ("0.00", "0.00", "0.00", ("2027-05-01", "20.00"))
    assert await story.money_held() == 40


async def test_manual_orders_add_up_until_they_are_paid_or_waived(stack, api):
    story = await stack.subscribe(payment_method={"gateway": "manual"})
    await story.advance(days=32)
    assert (await figures(api, story))[:2] == ("40.00", "0.00")

    await story.mark_paid(1)
    assert (await figures(api, story))[0] == "20.00"
    await story.waive(2)
    assert (await figures(api, story))[0] == "0.00"


async def test_there_is_no_next_payment_in_an_open_pause_or_before_the_end(stack, api):
    story = await stack.subscribe()

    await story.pause()
    assert (await figures(api, story))[3] is None
    await story.resume()
    await story.pause(until="2027-04-20T09:00:00Z")
    assert (await figures(api, story))[3] == ("2027-04-20", "20.00")
    await story.cancel()
    assert (await figures(api, story))[3] is None
