"""Each story reads a promise off a page, moves the clock, and looks in the sandbox's record."""

import asyncio
import re

from playwright.async_api import expect

from tests.portal.reading import (
    NOTHING_DONE,
    click,
    comes_true,
    fits_a_phone,
    notice_after,
    paid,
    payment_in,
    words_of,
)
from tests.support.catalogue import on_plan, plan, unique
from tests.support.signups import GOODS, SOFT, STOLEN

SHIPPING = {"name": "Post", "unit_price": "4.90", "tax_rate": "19"}


async def test_a_plans_price_has_shipping_tax_and_the_coupon_until_that_runs_out(shop, page):
    small, large, code = unique("small"), unique("large"), unique("off").upper()
    name = "Großpackung" * 8
    plans = [
        plan(small, "15.00", tax_rate="7", switch_to=[large], name=name),
        plan(large, "25.00", tax_rate="7", switch_to=[small], name="Large"),
    ]
    coupon = {"code": code, "percent_off": "20", "renewals": 1}
    await shop.client.apply_catalogue({"plans": plans, "coupons": [coupon]})
    story = await shop.subscribe(**on_plan(small, shipping=SHIPPING, coupon_code=code))
    await story.advance(to="2027-04-16T09:00:00Z")
    await page.goto(await shop.link(story, "portal"))
    prices = (
        "From 1 May 2027 the price is US$27.23 every month. "
        "From 1 June 2027 the price is US$32.58 every month."
    )
    await expect(page.locator(".row", has_text="Large")).to_contain_text(prices)
    assert await fits_a_phone(page)

    await click(page, "Switch to Large")
    await expect(page.locator("main")).to_contain_text(prices)
    assert await fits_a_phone(page)
    today = re.search(r"[\d.]+\d", await page.get_by_role("button").inner_text())[0]
    await page.get_by_role("button").click()

    await expect(page.get_by_role("status")).to_contain_text(f"your payment of US${today}")
    assert (await paid(story))[1:] == [today]
    await comes_true(story, "27.23", "1 May 2027")
    await comes_true(story, "32.58", "1 June 2027")


async def test_a_pause_names_its_charge_and_a_skip_is_seen_and_undone_in_it(shop, page):
    story = await shop.subscribe(lines=GOODS)
    await page.goto(await shop.link(story, "portal"))
    await click(page, "Pause")
    await page.get_by_label("Pause until").fill("2027-04-15")
    await click(page, "Continue")
    promise = "on 15 April 2027, and we charge €20.00 to your payment method that day"
    await expect(page.locator("main")).to_contain_text(promise)
    await click(page, "Pause subscription")
    await expect(page.get_by_role("status")).to_contain_text(promise)

    await story.skip(cycle=3)
    await page.reload()
    await expect(page.get_by_text("skipping the renewal on 15 May 2027")).to_be_visible()
    await click(page, "Undo skip")
    await expect(page.get_by_role("status")).to_contain_text("no longer skipped")
    await comes_true(story, "20.00", "15 April 2027")
    await comes_true(story, "20.00", "15 May 2027")

    await page.reload()
    await click(page, "Skip")
    await expect(page.get_by_text("skipping the renewal on 15 June 2027")).to_be_visible()
    await comes_true(story, *payment_in(await page.get_by_role("status").inner_text()))


async def test_resuming_charges_what_the_page_said_and_never_what_it_did_not(shop, page):
    story = await shop.subscribe()
    await story.pause()
    await page.goto(await shop.link(story, "portal"))
    await expect(page.locator(".panel")).to_contain_text("Nothing is charged today")
    await story.advance(to="2027-04-10T09:00:00Z")

    await click(page, "Resume now")
    await expect(page.get_by_role("status")).to_contain_text(NOTHING_DONE)
    await expect(page.locator(".panel")).to_contain_text("We charge €20.00 today")
    promised = payment_in(await page.locator(".panel").inner_text())
    await click(page, "Resume now")

    await expect(page.get_by_role("status")).to_contain_text("received your payment of €20.00")
    assert await paid(story) == ["20.00"] * 2
    await comes_true(story, *promised)


async def test_cancel_undo_and_back_never_says_that_it_is_cancelled(shop, page):
    story = await shop.subscribe()
    link = await shop.link(story, "portal")
    await page.goto(link)
    await click(page, "Cancel")
    await click(page, "Cancel subscription")
    await expect(page.get_by_role("status")).to_contain_text("is cancelled")
    await click(page, "Keep my subscription")
    await expect(page.get_by_role("status")).to_contain_text("will carry on")
    promised = payment_in(await page.get_by_role("status").inner_text())

    await page.go_back()

    await expect(page.locator(".figure")).to_have_text("€20.00 on 1 April 2027")
    await expect(page.get_by_role("status")).to_have_count(0)
    address, form = await shop.form(f"{link}/cancel", "cancel")
    for _ in range(2):
        assert "is cancelled" in await notice_after(shop, await shop.http.post(address, data=form))
    await shop.press(link, "keep")
    assert NOTHING_DONE in await notice_after(shop, await shop.http.post(address, data=form))
    await comes_true(story, *promised)


async def test_pages_from_before_a_decline_neither_end_it_for_good_nor_charge(shop):
    story = await shop.subscribe(SOFT, first_cycle="paid")
    link = await shop.link(story, "portal")
    forms = [await shop.form(f"{link}/{action}", action) for action in ("cancel", "method")]
    await story.advance(days=32)

    for address, form in forms:
        assert NOTHING_DONE in await notice_after(shop, await shop.http.post(address, data=form))

    assert (await story.show()).status == "past_due"
    assert "You will still owe €20.00" in await words_of(shop, f"{link}/cancel")


async def test_a_new_method_says_that_it_has_paid_what_was_overdue(shop, page):
    story = await shop.renewed_on_1_march(STOLEN)
    await story.advance(to="2027-03-20T09:00:00Z")
    await page.goto(await shop.link(story, "portal"))
    await expect(page.locator(".panel")).to_contain_text("is on hold")
    if_paid = payment_in(await page.locator(".panel").inner_text())

    await click(page, "Change payment method")
    await expect(page.locator("main")).to_contain_text("charge it the €20.00 that is due")
    assert payment_in(await page.locator("main").inner_text()) == if_paid
    await click(page, "Continue")
    await page.get_by_role("button", name="Save").click()

    await expect(page.get_by_role("status")).to_have_text(
        "Your new payment method is saved. It has paid the €20.00 that was due. "
        "Your next payment will be €20.00 on 20 April 2027."
    )
    assert await paid(story) == ["20.00"]
    await comes_true(story, *if_paid)


async def test_nothing_is_promised_on_a_barred_card(shop, page):
    story = await shop.subscribe(STOLEN, first_cycle="paid")
    await story.change({"lines": [{"name": "Gold", "unit_price": "40.00"}]})
    link = await shop.link(story, "portal")
    await page.goto(link)

    await expect(page.locator(".panel")).to_contain_text("€20.00 on 1 April 2027 will fail")
    for url in (link, f"{link}/pause?day=2027-04-15"):
        words = await words_of(shop, url)
        assert "can no longer be charged" in words
        assert not re.search("next payment|we charge", words, re.I)

    await click(page, "Replace payment method")
    await click(page, "Continue")
    await page.get_by_role("button", name="Save").click()
    await comes_true(story, *payment_in(await page.get_by_role("status").inner_text()))


async def test_a_charge_in_flight_is_told_and_cancelling_promises_no_date(shop, monkeypatch):
    story = await shop.renewing_on_1_march()
    stripe, is_sending, may_answer = (
        shop.services.gateways["stripe"],
        asyncio.Event(),
        asyncio.Event(),
    )
    send = stripe.send

    async def held_up(charge):
        answer = await send(charge)
        if charge.subscription == story.id:
            is_sending.set()
            await may_answer.wait()
        return answer

    monkeypatch.setattr(stripe, "send", held_up)
    link = await shop.link(story, "portal")
    async with asyncio.TaskGroup() as group:
        group.create_task(story.advance(to="2027-03-01T09:00:00Z"))
        await is_sending.wait()
        assert "A payment of €20.00 is being processed" in await words_of(shop, link)
        assert "is not affected" in await words_of(shop, f"{link}/method")
        told = await notice_after(shop, await shop.press(f"{link}/cancel", "cancel"))
        may_answer.set()

    assert "If the payment that is being processed goes through" in told
    assert "ends on 1 April 2027" in await words_of(shop, link)
    assert await paid(story) == ["20.00"]


async def test_a_new_method_names_what_it_would_pay_for_another_subscription(shop):
    customer = {"id": unique("two"), "email": "two@example.com"}
    story = await shop.subscribe(customer=customer)
    other = await shop.renewed_on_1_march(STOLEN, customer=customer, lines=GOODS, currency="USD")
    form = f"{await shop.link(story, 'portal')}/method"

    assert "charge it the US$20.00 that is due for Beans" in await words_of(shop, form)
    hosted = await shop.hosted_page(form, "method", all="yes")
    await shop.http.post(hosted, data={"card": "pays"}, follow_redirects=True)

    await other.shown_when(lambda view: view.status == "active")
    assert await paid(other) == ["20.00"]


async def test_every_transfer_that_is_owed_is_shown(shop):
    by_transfer = await shop.subscribe(payment_method={"gateway": "manual"})
    await by_transfer.advance(to="2027-04-02T09:00:00Z")
    words = await words_of(shop, await shop.link(by_transfer, "portal"))
    assert "Still to pay €40.00 €20.00 from 1 March 2027 is overdue. €20.00 is to be paid" in words
    assert "IBAN DE00 1234" in words


async def test_news_from_the_gateway_is_told_with_its_amounts(own_shop):
    async with own_shop() as shop:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        await failed_refund_is_told_until_it_is_made_good(shop)
        await two_unpaid_cycles_are_shown_and_charged(shop)


async def failed_refund_is_told_until_it_is_made_good(shop):
    story = await shop.subscribe()
    link = await shop.link(story, "portal")

    async def words_once_the_refund(status):
        await story.shown_when(lambda view: view.cycles[0].refunds[-1].status == status)
        return await words_of(shop, link)

    await story.refund(1, "5.00")
    assert "Part refunded" in await words_once_the_refund("succeeded")
    await story.sandbox("/_fail_refund")
    assert "Our refund of €5.00 for order" in await words_once_the_refund("failed")
    await story.refund(1)
    words = await words_once_the_refund("succeeded")

    assert ("€20.00 refunded Refunded" in words, "failed" in words) == (True, False)
    assert await story.money_held() == 0


async def two_unpaid_cycles_are_shown_and_charged(shop):
    story = await shop.subscribe("sandbox_sepa")
    await story.sandbox("/_settle")
    await story.shown_when(lambda view: view.cycles[0].status == "paid")
    await story.sandbox("/_script", tokens=["sandbox_hard"])
    await story.advance(to="2027-04-20T09:00:00Z")
    await story.sandbox("/_bounce", cycle=1)
    await story.shown_when(lambda view: view.owed == 40)
    link = await shop.link(story, "portal")

    words = await words_of(shop, link)
    assert "Still to pay €40.00" in words
    assert "a further €20.00" in words
    assert "you owe €40.00 in all" in await words_of(shop, await shop.link(story, "recovery"))
    back = await shop.http.post(await shop.hosted_page(link), data={"card": "pays"})
    await shop.http.get(back.headers["location"])

    await story.shown_when(lambda view: view.status == "active")
    assert await story.money_held() == 40
    await comes_true(story, *payment_in(words))
