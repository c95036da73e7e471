import asyncio

from tests.console.conftest import desk_at, message_of, text_of
from tests.imports.exports import Moving, in_days
from tests.support.cli import run_cli
from tests.support.moving import import_a_copy
from tests.support.signups import SOFT, STOLEN


def page_of(story):
    return f"/subscriptions/{story.id}"


async def test_a_double_click_and_a_stale_page_charge_once(shop, operator):
    story = await shop.subscribe()
    stale, fresh = [(await operator.forms(page_of(story)))["Charge cycle 2 early"] for _ in "12"]
    clicks = await asyncio.gather(fresh.send(), fresh.send())
    assert [click.status_code for click in clicks] == [200, 200]
    tone, words = message_of(await fresh.send())
    assert (tone, "counts once. Cycle 2 paid: 20.00 EUR" in words) == ("good", True)
    assert words.endswith("The next payment is €20.00 on 1 May 2027.")
    late = await stale.send()
    assert (late.status_code, "Cycle 2 is not the next" in text_of(late)) == (409, True)
    assert await story.charges() == [(1, "paid"), (2, "paid")]


async def test_a_stale_page_cannot_refund_again_and_a_fresh_one_can(shop, operator):
    story = await shop.subscribe()
    forms = [(await operator.forms(page_of(story)))["Refund"] for _ in range(3)]
    await asyncio.gather(forms[0].send(amount="5"), forms[1].send(amount="5"))
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    assert message_of(await forms[0].send(amount="5")) == (
        "good",
        "This was asked for before, and counts once. "
        "One refund of €5.00 for cycle 1 was sent, and the gateway has made it.",
    )
    assert (await forms[2].send(amount="6")).status_code == 409
    assert len((await story.show()).cycles[0].refunds) == 1
    await operator.press(page_of(story), "Refund", amount="5")
    await story.shown_when(lambda view: view.cycles[0].refunds[1].status == "succeeded")
    assert await story.money_held() == 10
    assert "Part refunded €20.00" in await operator.text(page_of(story))
    assert "part refunded" in (await run_cli(shop, "show", story.id)).out
    await operator.press(page_of(story), "Refund")
    await story.shown_when(lambda view: view.cycles[0].refunded == "refunded")
    assert "Refunded €20.00" in await operator.text(page_of(story))


async def test_of_two_people_who_refund_at_once_only_one_does(shop, operator):
    async with desk_at(shop) as colleague:
        for amounts in (("5", "5.00"), ("5", "6")):
            story = await shop.subscribe()
            forms = [(await desk.forms(page_of(story)))["Refund"] for desk in (operator, colleague)]
            sends = (form.send(amount=amount) for form, amount in zip(forms, amounts, strict=True))

            await asyncio.gather(*sends)

            view = await story.shown_when(lambda v: v.cycles[0].refunds[0].status == "succeeded")
            [refund] = view.cycles[0].refunds
            assert await story.money_held() == 20 - refund.amount


async def test_a_refund_sent_again_after_back_tells_of_itself_and_not_of_a_later_one(
    shop, operator
):
    story = await shop.subscribe()
    first = (await operator.forms(page_of(story)))["Refund"]
    await first.send(amount="5.00")
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    await story.sandbox("/_dashboard_refund", amount="12.00")
    await operator.press(page_of(story), "Refund", amount="5.00")
    await story.shown_when(lambda view: view.cycles[0].refunds[-1].status == "failed")

    tone, words = message_of(await first.send(amount="5.00"))

    assert (tone, words.endswith("the gateway has made it.")) == ("good", True)


async def test_a_refund_can_name_a_line(shop, operator):
    story = await shop.subscribe(signup_fee={"name": "Joining fee", "unit_price": "80.00"})

    await operator.press(page_of(story), "Refund", amount="80.00", line="2")

    view = await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    assert (view.cycles[0].refunds[0].line, await story.money_held()) == (2, 20)


async def test_a_refund_that_goes_back_another_way_leaves_the_gateway_alone(shop, operator):
    story = await shop.subscribe()

    await operator.press(page_of(story), "Refund", amount="5.00", outside="True")

    [refund] = (await story.show()).cycles[0].refunds
    assert (refund.status, await story.money_held()) == ("succeeded", 20)


async def test_a_dispute_is_ended_with_a_button(own_shop):
    async with own_shop() as shop, desk_at(shop) as operator:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        for outcome, status, owed in (("won", "active", 0), ("lost", "on_hold", 20)):
            story = await shop.subscribe()
            await story.sandbox("/_dispute")
            await story.shown_when(lambda view: view.status == "on_hold")

            await operator.press(page_of(story), f"Dispute {outcome}")

            view = await story.show()
            assert (view.status, view.owed) == (status, owed)
            assert view.cycles[0].attempts[0].dispute == outcome
            offered = (await operator.forms(page_of(story))).keys()
            assert not offered & {"Dispute lost", "Send recovery link"}
            assert ("Dispute won" in offered) is (outcome == "lost")
            assert f"The dispute is {outcome}" in await operator.text(page_of(story))


async def test_what_is_owed_and_the_balance_stand_beside_the_next_payment(shop, operator):
    paid, manual = (
        await shop.subscribe(),
        await shop.subscribe(payment_method={"gateway": "manual"}),
    )
    for story in (paid, manual):
        await story.advance(to="2027-03-02T09:00:00Z")
        await story.change({"lines": [{"name": "Light", "unit_price": "5.00"}], "when": "now"})

    balance = "Balance €14.51 In the customer's favour Next payment €0.00"
    assert balance in await operator.text(page_of(paid))
    owed = "Owed €5.49 Cycle 1 and 1 more, since 1 Mar 2027 Next payment €5.00"
    assert owed in await operator.text(page_of(manual))


async def test_a_blank_amount_refunds_nothing(shop, operator):
    story = await shop.subscribe()

    response = await operator.press(page_of(story), "Refund", amount=" ")

    assert (response.status_code, (await story.show()).cycles[0].refunds) == (400, [])


async def test_a_free_line_keeps_its_price_in_the_reprice_form(shop, operator):
    lines = [{"name": "Tea", "unit_price": "20.00"}, {"name": "Tin", "unit_price": "0"}]
    story = await shop.subscribe(lines=lines)

    response = await operator.press(page_of(story), "Reprice", **{"unit_prices.0": "15.00"})

    assert "Next payment €15.00" in text_of(response)


async def test_only_what_the_rules_allow_is_offered(shop, operator):
    story = await shop.subscribe()
    await story.sandbox("/_script", tokens=[STOLEN])
    await story.advance(days=31)
    offered = (await operator.forms(page_of(story))).keys()
    assert offered >= {"Send recovery link", "Mark cycle 2 paid", "Waive cycle 2", "Cancel now"}
    assert not offered & {"Charge cycle 2 now", "Pause", "Cancel at period end"}

    method = {"gateway": "stripe", "customer": "cus_123", "token": "pm_card_mastercard"}
    fields = {f"payment_method.{name}": value for name, value in method.items()}
    await operator.press(page_of(story), "Set payment method", **fields)
    assert (await story.charges())[-1] == (2, "paid")


async def test_the_schedule_and_the_details_can_be_changed(shop, operator):
    story = await shop.subscribe(timezone="Europe/Berlin")
    for label, fields, outcome in [
        ("Skip cycle 2", {}, "be skipped. The next payment is €20.00 on 1 May 2027."),
        ("Undo skip of cycle 2", {}, "after all. The next payment is €20.00 on 1 Apr 2027."),
        ("Reschedule cycle 2", {"to": "2027-04-10T08:30"}, "€20.00 on 10 Apr 2027."),
        ("Reprice", {"unit_prices.0": "18.00"}, "€18.00 on 10 Apr 2027."),
        ("Edit details", {"name": "<b>Bea</b>"}, "Updated email, name."),
        ("Grant credits", {"credits": "30", "source": "Goodwill"}, "Credits granted: 30."),
        ("Spend credits", {"credits": "12", "source": "Correction"}, "now has 18."),
        ("Pause", {}, "Nothing more is charged until it is resumed."),
        ("Resume", {}, "Resumed. The next payment is €18.00 on 10 Apr 2027."),
        ("Cancel at period end", {}, "No payment follows, and it ends on 1 Apr 2027."),
        ("Undo cancellation", {}, "Cancellation undone. The next payment is €18.00"),
    ]:
        response = await operator.press(page_of(story), label, **fields)
        assert outcome in message_of(response)[1], label
    assert "<b>Bea" not in response.text
    for fact in ("<b>Bea</b>", "10 Apr 2027, 08:30", "Next payment €18.00", "Credits 18"):
        assert fact in text_of(response)


async def test_an_import_is_activated_only_once_the_old_system_has_stopped(
    shop, operator, tmp_path
):
    old = await shop.subscribe(currency="NOK", test_clock=None, start_at=None)
    await import_a_copy(shop, old, tmp_path)

    assert "next payment is NOK20.00" in await operator.dialog("/subscriptions/moved", "Activate")
    refusal = await operator.press("/subscriptions/moved", "Activate")
    assert refusal.status_code == 409
    assert 'Once that has stopped, choose "It has stopped"' in text_of(refusal)
    assert "Imported" not in await operator.text("/reports", currency="NOK")
    response = await operator.press("/subscriptions/moved", "Activate", old_system="stopped")
    assert "Duely bills it from now on. The next payment is NOK20.00" in text_of(response)
    assert "Imported" in await operator.text("/reports", currency="NOK")


async def test_an_import_that_is_due_soon_can_be_activated(shop, operator, tmp_path):
    page = page_of(await Moving(shop, tmp_path).imported(next_payment_date=in_days(0.5)))

    refusal = await operator.press(page, "Activate", old_system="stopped")
    assert 'choose "Activate all the same"' in text_of(refusal)
    response = await operator.press(page, "Activate", old_system="stopped", include_due_soon="true")
    assert "It is activated" in text_of(response)


async def test_bad_input_is_named_on_the_page(shop, operator):
    story = await shop.subscribe()
    for label, field in (("Advance clock", "days"), ("Pause", "until"), ("Refund", "amount")):
        response = await operator.press(page_of(story), label, **{field: "soon"})
        assert (response.status_code, f"{field}:" in text_of(response)) == (400, True)
    for path in ("subscriptions?q=%00", "renewals?page=0", "reports?since=x", "month-end/tax"):
        assert (await operator.http.get(f"/console/{path}")).status_code == 400
    assert (await operator.http.get("/console/subscriptions/nobody")).status_code == 404


async def test_a_subscription_is_found_by_whatever_the_customer_quotes(shop, operator):
    customer = {"id": "cus-zq", "email": "z_q@mail.example", "name": "Zoë van Quist"}
    story = await shop.subscribe(customer=customer)
    [cycle] = (await story.show()).cycles
    references = (f"#{cycle.order_id}", cycle.attempts[0].payment_id)
    for words in (story.id, "cus-zq", "quist zoë", "Z_Q@mail", *references):
        response = await operator.http.get("/console/subscriptions", params={"q": words})
        assert response.url.path == f"/console/subscriptions/{story.id}", words
    assert "No subscription matches" in await operator.text("/subscriptions", q="%")


async def test_the_lists_show_who_is_overdue_and_who_is_next(shop, operator):
    then = {"start_at": "2020-01-15T09:00:00Z", "currency": "CHF"}
    pays, fails = await asyncio.gather(shop.subscribe(**then), shop.subscribe(**then))
    await fails.sandbox("/_script", tokens=[SOFT])
    await fails.advance(days=31)

    def named(text):
        return [story for story in (pays, fails) if story.id in text]

    assert named(await operator.text("/dunning")) == [fails]
    assert named(await operator.text("/upcoming", until="2020-03-15")) == [pays, fails]
    assert named(await operator.text("/renewals", currency="chf")) == [pays, fails]
    assert named(await operator.text("/renewals", status="unpaid", gateway="stripe")) == [fails]
    assert named(await operator.text("/renewals", since="2020-02-15", until="2020-02-15")) == [
        fails
    ]
    assert named(await operator.text("/renewals", gateway="adyen")) == []
