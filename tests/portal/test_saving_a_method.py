import asyncio

from playwright.async_api import expect
from sqlalchemy import update

from duely.ledger import outbox as outbox_queries
from duely.ledger.tables.timeline import outbox
from duely.operations.payments import setup_pages
from tests.portal.reading import notice_after
from tests.support.signups import PAYS, card

NO_METHOD = {"gateway": "stripe"}


async def token_of(story):
    return (await story.show()).payment_method.token


async def changes_of_method(story):
    timeline = (await story.show()).timeline
    return [entry.actor for entry in timeline if entry.kind == "subscription.method_changed"]


async def save_card(shop, story, **fields):
    """Saves a card at the gateway, and gives the address that the browser is sent back to."""
    form = f"{await shop.link(story, 'portal')}/method"
    hosted = await shop.hosted_page(form, "method", **fields)
    return (await shop.http.post(hosted, data={"card": "pays"})).headers["location"]


async def test_a_signup_with_no_method_pays_on_the_hosted_page_and_renews_unattended(shop, page):
    story = await shop.subscribe(payment_method=NO_METHOD)

    await page.goto(await shop.link(story, "checkout"))
    await page.get_by_role("button", name="Pay €20.00").click()
    await page.get_by_role("button", name="Pay 20.00").click()

    await expect(page.get_by_text("next payment will be €20.00 on 1 April 2027")).to_be_visible()
    await story.advance(days=32)
    assert await story.charges() == [(1, "paid"), (2, "paid")]


async def test_a_trial_only_saves_the_card_and_is_charged_when_it_ends(shop, page):
    story = await shop.subscribe(payment_method=NO_METHOD, trial_days=14)

    await page.goto(await shop.link(story, "checkout"))
    await page.get_by_role("button", name="Add a payment method").click()
    await page.get_by_role("button", name="Save").click()

    await expect(page.get_by_role("heading")).to_have_text("You are signed up")
    assert ((await story.show()).status, await story.charges()) == ("trialing", [])
    await story.advance(days=15)
    assert await story.charges() == [(1, "paid")]


async def test_a_new_card_serves_the_customers_other_subscriptions_only_if_they_wish(shop):
    customer = {"id": "two_boxes", "email": "two@example.com"}
    first, second = [await shop.subscribe(customer=customer) for _ in range(2)]
    elsewhere = await shop.subscribe(
        customer=customer, payment_method=card("sandbox_paid", "adyen")
    )
    stranger = await shop.subscribe()

    await shop.http.get(await save_card(shop, first))
    assert await token_of(first) != await token_of(second) == PAYS

    await shop.http.get(await save_card(shop, first, all="yes"))
    saved = await token_of(first)
    await second.shown_when(lambda view: view.payment_method.token == saved)
    assert (await token_of(elsewhere), await token_of(stranger)) == ("sandbox_paid", PAYS)


async def test_a_return_that_comes_many_times_changes_the_method_once(shop):
    story = await shop.subscribe()
    back = await save_card(shop, story)

    replies = await asyncio.gather(*(shop.http.get(back) for _ in range(3)))
    for reply in replies:
        assert "method is saved" in await notice_after(shop, reply)
    await story.set_method(card("sandbox_paid_later"))

    assert "since been replaced" in await notice_after(shop, await shop.http.get(back))
    assert await changes_of_method(story) == ["customer", "client"]
    assert await token_of(story) == "sandbox_paid_later"


async def test_a_page_that_is_heard_of_late_does_not_undo_a_later_change(shop):
    story = await shop.subscribe()
    back = await save_card(shop, story)
    await story.set_method(card("sandbox_paid_later"))

    reply = await shop.http.get(back)

    assert await notice_after(shop, reply) == "No payment method was saved."
    assert await token_of(story) == "sandbox_paid_later"


async def test_a_page_that_waits_in_the_inbox_does_not_undo_a_later_change(shop, monkeypatch):
    story = await shop.subscribe()
    back = await save_card(shop, story)
    check = setup_pages.check

    async def overtaken(services, page):
        settled = await check(services, page)
        await story.set_method(card("sandbox_paid_later"))
        return settled

    monkeypatch.setattr(setup_pages, "check", overtaken)
    monkeypatch.setattr(outbox_queries, "wake_up", lambda id: outbox_queries.Outgoing("held", id))
    reply = await shop.http.get(back)

    assert await notice_after(shop, reply) == "No payment method was saved."
    assert await token_of(story) == "sandbox_paid_later"


async def test_of_two_pages_the_later_one_wins_in_whichever_order_they_are_heard_of(shop):
    for order, changes in (((0, 1), 2), ((1, 0), 1)):
        story = await shop.subscribe()
        returns = [await save_card(shop, story) for _ in range(2)]

        replies = {index: await shop.http.get(returns[index]) for index in order}

        assert "method is saved" in await notice_after(shop, replies[1])
        assert len(await changes_of_method(story)) == changes


async def test_a_closed_tab_is_made_up_for_by_polling(shop):
    story = await shop.subscribe()
    await save_card(shop, story)

    async with shop.services.ledger.statement() as connection:
        poll = update(outbox).where(outbox.c.subscription_id == story.id)
        await connection.execute(poll.values(available_at=outbox.c.created_at))

    await story.shown_when(lambda view: view.payment_method.token != PAYS)


async def test_adyens_webhook_brings_the_saved_card(own_shop):
    async with own_shop() as shop:
        await shop.sandbox.post(
            "/_config", webhook_base=shop.settings.web.base_url, webhook_double=1
        )
        story = await shop.subscribe(payment_method={"gateway": "adyen"}, trial_days=7)

        hosted = await shop.hosted_page(await shop.link(story, "checkout"))
        await shop.http.post(hosted, data={"card": "pays"})

        await story.shown_when(lambda view: view.status == "trialing")
        await story.advance(days=8)
        assert await changes_of_method(story) == ["checkout"]
        assert await story.charges() == [(1, "paid")]


async def test_where_a_page_cannot_take_money_the_saved_method_pays_what_is_owed(shop):
    overdue = await shop.renewed_on_1_march(payment_method=card("sandbox_hard", "paypal"))
    new = await shop.subscribe(payment_method={"gateway": "paypal"})
    checkout = await shop.link(new, "checkout")

    async def pay(link):
        hosted = await shop.hosted_page(link)
        return (await shop.http.post(hosted, data={"card": "pays"}, follow_redirects=True)).text

    assert "This payment has been made" in await pay(await shop.link(overdue, "recovery"))
    await new.sandbox("/_script", tokens=["sandbox_soft"])
    assert "The payment of €20.00 did not go through" in await pay(checkout)
    assert "You are signed up" in await pay(checkout)
    assert await overdue.charges() == [(2, "declined"), (2, "paid")]
    assert await new.charges() == [(1, "declined"), (1, "paid")]
