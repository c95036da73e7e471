"""The buyer saw the first charge fail and may have bought again, so Duely never retries it."""

import pytest

from tests.support.signups import NEEDS_3DS, SOFT, STOLEN, card


async def declined_once(stack, token=SOFT, **changes):
    """A retry would be paid."""
    story = stack.story(**changes)
    await story.sandbox("/_script", tokens=[token])
    await story.subscribe()
    return story


@pytest.mark.parametrize("token", [SOFT, STOLEN, NEEDS_3DS])
async def test_it_waits_7_days_without_service_and_ends_owing_nothing(stack, token):
    story = await declined_once(stack, token)

    await story.advance(to="2027-03-08T08:59:00Z")
    view = await story.show()
    assert (view.status, view.paid_through, view.next_payment) == ("scheduled", None, None)
    await story.advance(days=60)

    view = await story.show()
    assert (view.status, view.end_reason) == ("cancelled", "incomplete")
    assert (f"{view.ended_at:%d %b}", view.owed, view.alerts) == ("08 Mar", 0, [])
    assert [(cycle.status, cycle.order_id) for cycle in view.cycles] == [("void", None)]
    assert "subscription.active" not in [entry.kind for entry in view.timeline]
    assert await story.charges() == [(1, "declined")]
    assert await story.workflow.result() == "cancelled"


async def test_a_buyer_who_signs_up_again_under_a_new_id_pays_once(stack):
    first = await declined_once(stack)
    second = await stack.subscribe(customer=first.signup["customer"])

    await first.subscribe()
    for story in (first, second):
        await story.advance(days=25)

    assert (await first.money_held(), await second.money_held()) == (0, 20)


@pytest.mark.parametrize("way", ["set_method", "renew_now"])
async def test_a_new_method_or_renew_now_starts_it_from_that_day(stack, way):
    story = await declined_once(stack)
    await story.advance(days=4)

    another = card("pm_card_mastercard")
    result = await (story.set_method(another) if way == "set_method" else story.renew_now())

    assert (result.status, f"{result.paid_through:%d %b}") == ("active", "05 Apr")
    assert await story.charges() == [(1, "declined"), (1, "paid")]


async def test_a_first_charge_after_a_trial_has_the_usual_dunning(stack):
    story = await declined_once(stack, trial_days=14)

    assert (await story.advance(to="2027-03-15T10:00:00Z")).status == "past_due"
    assert (await story.advance(days=1)).status == "active"

    assert await story.charges() == [(1, "declined"), (1, "paid")]
