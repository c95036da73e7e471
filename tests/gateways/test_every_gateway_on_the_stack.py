"""Each gateway under the real workflow, ledger and web process."""

import asyncio
from datetime import timedelta
from uuid import uuid4

import pytest
from playwright.async_api import expect

from duely.settings import installed_gateways
from tests.support import browser as browsers
from tests.support import storefront
from tests.support.servers import eventually
from tests.support.signups import card

browser = browsers.browser


@pytest.fixture(scope="module")
async def shop(temporal, tmp_path_factory):
    async with storefront.open_storefront(
        temporal, tmp_path_factory.mktemp("gateways"), uses=installed_gateways()
    ) as shop:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        yield shop


def story_on(shop, gateway, token="sandbox_paid", **changes):
    if gateway not in shop.settings.gateways:
        pytest.skip(f"the SDK of {gateway} is not installed")
    method = card(token, gateway) | {"customer": f"cus_{uuid4().hex[:8]}"}
    return shop.story(payment_method=method, **changes)


def statuses(view):
    return [cycle.status for cycle in view.cycles]


async def renew_lose_a_reply_and_decline(shop, gateway):
    story = story_on(shop, gateway, first_cycle="paid")
    await story.subscribe()
    await story.advance(to="2027-04-01T10:00:00Z")

    await story.sandbox("/_faults", fault="lose_reply")
    advancing = asyncio.create_task(story.advance(to="2027-05-01T10:00:00Z"))

    async def charged():
        return len(await story.charges()) > 1

    await eventually(charged)
    await story.sandbox("/_expire_keys")
    await advancing
    await story.shown_when(lambda view: statuses(view) == ["paid"] * 3)

    await story.sandbox("/_script", tokens=["sandbox_hard"])
    await story.advance(to="2027-06-05T10:00:00Z")
    return story


@pytest.fixture(scope="module")
async def three_cycles(shop):
    """All gateways at once, since each waits in real time before it looks a charge up."""
    gateways = shop.services.gateways
    with pytest.MonkeyPatch.context() as patch:
        for gateway in gateways.values():  # Every key is too old by the time a reply is missed.
            patch.setattr(gateway, "key_window", gateway.key_window and timedelta(microseconds=1))
        stories = (renew_lose_a_reply_and_decline(shop, name) for name in gateways)
        return dict(
            zip(gateways, await asyncio.gather(*stories, return_exceptions=True), strict=True)
        )


async def test_a_renewal_a_lost_reply_past_the_key_window_and_a_decline(three_cycles, gateway_name):
    story = three_cycles.get(gateway_name) or pytest.skip("its SDK is not installed")
    if isinstance(story, BaseException):
        raise story

    view = await story.show()
    assert (view.status, statuses(view)[:3]) == ("past_due", ["paid"] * 3)
    assert await story.charges() == [(2, "paid"), (3, "paid"), (4, "declined")]


async def test_with_no_key_a_send_that_left_no_trace_is_not_repeated(shop, monkeypatch):
    gateway, asked = shop.services.gateways["authorizenet"], []
    void = gateway.void

    async def last_resort(charge):
        asked.append(await void(charge))
        return asked[-1]

    async def asked_twice():
        return len(asked) > 1

    monkeypatch.setattr(gateway, "void", last_resort)
    story = story_on(shop, "authorizenet")
    await story.sandbox("/_faults", fault="error_500")
    subscribing = asyncio.create_task(story.subscribe())

    await eventually(asked_twice)

    [attempt] = (await story.show()).cycles[0].attempts
    assert (attempt.outcome, await story.charges()) == ("unknown", [])
    subscribing.cancel()
    await asyncio.gather(subscribing, return_exceptions=True)


async def test_mollie_fails_an_unconfirmed_payment_only_by_cancelling_it(shop):
    story = story_on(shop, "mollie", "sandbox_sepa_cancelable")
    await story.subscribe()
    assert statuses(await story.show()) == ["pending"]

    await story.advance(to="2027-03-15T09:30:00Z")

    assert ((await story.show()).status, await story.charges()) == ("past_due", [(1, "declined")])


async def test_mollies_unsigned_webhook_leads_to_its_chargeback(shop):
    story = story_on(shop, "mollie")
    await story.subscribe()

    await story.sandbox("/_dispute")

    await story.shown_when(lambda view: view.status == "on_hold")


async def save_a_card(tab, gateway):
    if gateway == "cybersource":
        for label, text in CYBERSOURCE_FIELDS.items():
            await tab.get_by_label(label).fill(text)
    if gateway in ("braintree", "cybersource"):
        await tab.get_by_role("button", name="Save card").click()
        return
    if gateway == "authorizenet":
        await tab.get_by_role("button", name="Continue to Authorize.Net").click()
    await tab.get_by_role("button", name="Save", exact=True).click()


CYBERSOURCE_FIELDS = {
    "Expiry": "12/44",
    "First name": "Ada",
    "Last name": "Example",
    "Email": "ada@example.com",
    "Billing address": "1 Hill Road",
    "City": "Leeds",
    "Country code": "GB",
}


@pytest.mark.parametrize("gateway", ["authorizenet", "braintree", "cybersource", "http", "paypal"])
async def test_a_recovery_link_saves_a_card_that_then_pays_what_is_owed(shop, browser, gateway):
    story = story_on(shop, gateway, "sandbox_hard")
    await story.subscribe()

    async with await browser.new_context(viewport=browsers.PHONE) as context:
        tab = await context.new_page()
        await tab.goto(await shop.link(story, "recovery"))
        await tab.get_by_role("button", name="Pay €20.00").click()
        await save_a_card(tab, gateway)
        await expect(tab.get_by_role("heading")).to_have_text("This payment has been made")

    await story.advance(days=31)
    assert await story.charges() == [(1, "declined"), (1, "paid"), (2, "paid")]
