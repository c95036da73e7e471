import pytest

from duely.billing.errors import Refused


def days_tried(view):
    return [f"{attempt.at:%d %b}" for attempt in view.cycles[1].attempts]


@pytest.mark.parametrize("token", ["sandbox_advice_never", "sandbox_advice_visa_never"])
async def test_never_retry_overrides_even_the_flat_preset(shop, gateway, token):
    story = await shop.renewed_on_1_march(gateway, token, dunning={"preset": "flat"})

    assert (await story.advance(days=30)).status == "on_hold"

    with pytest.raises(Refused, match="declined for good"):
        await story.renew_now()
    assert await story.charges() == [(2, "declined")]


async def test_advice_to_stop_cancels(shop, gateway):
    story = await shop.renewed_on_1_march(gateway, "sandbox_advice_stop")

    view = await story.show()

    assert (view.status, view.end_reason) == ("cancelled", "revoked")


async def test_advice_to_wait_4_days_delays_the_shorter_waits(shop, gateway):
    story = await shop.renewed_on_1_march(gateway, "sandbox_advice_wait")

    await story.advance(days=30)

    assert days_tried(await story.show()) == ["01 Mar", "05 Mar", "09 Mar", "14 Mar", "21 Mar"]


async def test_one_card_gets_15_retries_in_30_days_over_all_its_subscriptions(shop):
    first = await shop.renewed_on_1_march("adyen", "sandbox_soft", dunning={"retry_days": [1] * 12})
    shared = {field: first.signup[field] for field in ("customer", "payment_method")}
    second = await shop.renewed_on_1_march("adyen", **shared, dunning={"retry_days": [5] * 4})
    await first.advance(days=25)

    result = await second.advance(days=25)

    assert days_tried(await second.show()) == ["01 Mar", "06 Mar", "11 Mar", "16 Mar"]
    assert f"{result.next_action_at:%d %b}" == "01 Apr"
    with pytest.raises(Refused, match="card networks"):
        await second.renew_now()
    assert len(await first.charges()) + len(await second.charges()) == 2 + 15
