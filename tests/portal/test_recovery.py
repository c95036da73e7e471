import asyncio

import pytest
from playwright.async_api import expect

from duely.web.customer import returning
from tests.support.signups import NEEDS_3DS, SOFT, STOLEN, card
from tests.support.storefront import link_in


async def declined(shop, token=SOFT, **changes):
    story = await shop.renewed_on_1_march(token, **changes)
    [mail] = await shop.mails(story)
    return story, link_in(mail)


@pytest.mark.parametrize("token", [STOLEN, NEEDS_3DS])
async def test_from_the_mail_to_the_next_cycle_on_the_new_card(shop, page, token):
    story, link = await declined(shop, token)
    requests = []
    page.on("request", lambda request: requests.append(request))

    await page.goto(link)
    await page.get_by_role("button", name="Pay €20.00").click()
    if token == NEEDS_3DS:
        await page.get_by_label("Card that needs 3D Secure").check()
    await page.get_by_role("button", name="Pay 20.00").click()
    if token == NEEDS_3DS:
        await page.get_by_role("button", name="Complete authentication").click()

    await expect(page.get_by_role("heading")).to_have_text("This payment has been made")
    assert (await story.show()).status == "active"
    await story.advance(days=31)
    assert await story.charges() == [(2, "declined"), (2, "paid"), (3, "paid")]
    at_gateway = [request for request in requests if request.url.startswith(shop.sandbox.url)]
    assert at_gateway
    for request in at_gateway:
        assert link.rpartition("/")[2] not in str(await request.all_headers())


async def test_a_declined_signup_starts_on_the_day_that_its_link_is_paid(shop):
    story = await shop.subscribe(SOFT)
    [mail] = await shop.mails(story)
    await story.advance(days=4)
    assert "by 8 March 2027 to start" in (await shop.http.get(link_in(mail))).text

    back = await shop.http.post(await shop.hosted_page(link_in(mail)), data={"card": "pays"})
    await shop.http.get(back.headers["location"])

    view = await story.shown_when(lambda view: view.status == "active")
    assert f"{view.paid_through:%d %b}" == "05 Apr"
    assert await story.charges() == [(1, "declined"), (1, "paid")]


async def test_a_tab_closed_before_the_return_is_still_paid(shop, page):
    story, link = await declined(shop, STOLEN)
    await page.goto(link)
    await page.get_by_role("button", name="Pay €20.00").click()
    await page.request.post(page.url, form={"card": "pays"}, max_redirects=0)
    await page.close()
    assert (await story.show()).status == "past_due"

    assert (await story.advance(to="2027-03-01T09:30:00Z")).status == "active"

    await story.advance(days=31)
    assert await story.charges() == [(2, "declined"), (2, "paid"), (3, "paid")]


async def test_adyens_return_page_waits_for_the_webhook_without_javascript(
    own_shop, page, monkeypatch
):
    monkeypatch.setattr(returning, "REFRESH_SECONDS", [1] * 60)
    async with own_shop() as shop:
        adyen, may_arrive = shop.services.gateways["adyen"], asyncio.Event()
        receive = adyen.receive_webhook

        async def held_up(headers, body):
            await may_arrive.wait()
            return await receive(headers, body)

        monkeypatch.setattr(adyen, "receive_webhook", held_up)
        story, link = await declined(shop, payment_method=card("sandbox_hard", "adyen"))
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        await page.goto(link)
        await page.get_by_role("button", name="Pay €20.00").click()
        await page.get_by_role("button", name="Pay 20.00").click()

        await expect(page.get_by_role("heading")).to_have_text("We are confirming this")
        may_arrive.set()
        await expect(page.get_by_role("heading")).to_have_text("This payment has been made")
        await story.advance(days=31)
        assert await story.charges() == [(2, "declined"), (2, "paid"), (3, "paid")]


async def test_a_get_opens_no_page_and_a_double_click_opens_one(shop):
    story, link = await declined(shop)
    address, fields = await shop.form(link, "pay")
    assert len((await story.show()).cycles[1].attempts) == 1

    clicks = await asyncio.gather(*(shop.http.post(address, data=fields) for _ in range(2)))

    [hosted] = {click.headers["location"] for click in clicks}
    assert hosted.startswith(shop.sandbox.url)
    assert len((await story.show()).cycles[1].attempts) == 2


@pytest.mark.parametrize(
    ("gateway", "told"),
    [
        ("stripe", "The payment was not completed."),
        ("adyen", "The payment was not completed."),
        ("paypal", "No payment method was saved."),
    ],
)
async def test_leaving_the_gateway_after_a_decline_is_told_as_that(shop, page, gateway, told):
    story, link = await declined(shop, payment_method=card("sandbox_hard", gateway))
    await page.goto(link)
    await page.get_by_role("button", name="Pay €20.00").click()
    await page.get_by_label("Card that is declined").check()
    await page.get_by_role("button").click()

    await page.get_by_role("link", name="Back to the shop").click()

    await expect(page.get_by_role("status")).to_have_text(told)
    await expect(page.get_by_role("button", name="Pay €20.00")).to_be_visible()
    assert ((await story.show()).status, await story.amounts_paid()) == ("past_due", [])


@pytest.mark.parametrize("first", ["customer", "retry", "neither"])
async def test_a_link_paid_while_the_retry_fires_is_one_payment(shop, first):
    story = await shop.renewing_on_1_march()
    await story.sandbox("/_script", tokens=["sandbox_soft"])
    await story.advance(to="2027-03-02T08:58:00Z")
    hosted = await shop.hosted_page(await shop.link(story, "recovery"))

    pay = shop.http.post(hosted, data={"card": "pays"})
    retry = story.advance(to="2027-03-02T09:01:00Z")
    turns = {"customer": [[pay], [retry]], "retry": [[retry], [pay]], "neither": [[retry, pay]]}
    for together in turns[first]:
        await asyncio.gather(*together)

    assert await story.charges() == [(2, "declined"), (2, "paid")]
    view = await story.show()
    assert view.status == "active"
    if first != "neither":
        assert view.cycles[1].attempts[-1].on_page is (first == "customer")


async def test_failed_link_payments_use_up_no_retry(shop):
    story, link = await declined(shop)
    hosted = await shop.hosted_page(link)
    for _ in range(3):
        assert (await shop.http.post(hosted, data={"card": "declines"})).status_code == 402

    await story.advance(days=30)

    attempts = (await story.show()).cycles[1].attempts
    assert [attempt.at.day for attempt in attempts if not attempt.on_page] == [1, 2, 5, 10, 17]


async def test_an_old_link_says_that_it_is_paid_and_does_not_pay_a_later_cycle(shop):
    story, link = await declined(shop)
    address, fields = await shop.form(link, "pay")
    await shop.http.post(await shop.hosted_page(link), data={"card": "pays"})
    assert "This payment has been made" in (await shop.http.get(link)).text
    await story.sandbox("/_script", tokens=["sandbox_hard"])
    await story.advance(days=32)

    again = await shop.http.post(address, data=fields | {"cycle": "3"}, follow_redirects=True)

    assert "This payment has been made" in again.text
    assert "A later payment is due" in again.text
    assert len((await story.show()).cycles[2].attempts) == 1


async def test_a_debit_is_shown_as_on_its_way_even_in_another_browser(shop):
    story, link = await declined(shop)
    back = await shop.http.post(await shop.hosted_page(link), data={"card": "debit"})
    shop.http.cookies.clear()

    for url in (back.headers["location"], link):
        assert "Your payment is on its way" in (await shop.http.get(url)).text
    assert await story.charges() == [(2, "declined"), (2, "pending")]
