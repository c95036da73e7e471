from tests.support.signups import NEEDS_3DS, PAYS, SOFT, STOLEN, card
from tests.support.storefront import STAFF, link_in, text_of


async def test_a_renewal_gets_one_receipt_in_the_customers_locale_and_zone(shop):
    story = await shop.subscribe(
        first_cycle="paid",
        locale="de-DE",
        timezone="Pacific/Auckland",
        start_at="2027-03-01T00:30:00+13:00",
        lines=[{"name": "Beans", "unit_price": "600.00", "quantity": 2, "tax_rate": "7.5"}],
    )
    await story.advance(days=32)

    [receipt] = await shop.mails(story)

    view = await story.show()
    assert receipt["subject"] == f"Ihr Beleg für Bestellung {view.cycles[1].order_id}"
    assert receipt["from"] == "Hillside Coffee <billing@hillside.example>"
    for body in (text_of(receipt), text_of(receipt, "html")):
        for expected in ("1.290,00\xa0€", "Steuer (7,5\xa0%)", "1. April 2027", "Endziffern 4242"):
            assert expected in body
    [sent] = [entry for entry in view.timeline if entry.kind == "mail.sent"]
    assert receipt["message-id"] == f"<{sent.data['id']}@hillside.example>"
    assert "@" not in sent.model_dump_json()


async def test_a_receipts_link_opens_nothing_since_receipts_get_forwarded(shop):
    story = await shop.subscribe()
    [receipt] = await shop.mails(story)

    page = (await shop.http.get(link_in(receipt))).text

    assert "Email me a link" in page
    assert "Membership" not in page


async def test_a_free_cycle_and_a_config_decline_mail_the_customer_nothing(shop):
    free = await shop.subscribe(lines=[{"name": "Free", "unit_price": "0"}])
    misconfigured = await shop.subscribe("sandbox_config")

    assert await shop.mails(free) == await shop.mails(misconfigured) == []
    [alert] = [m for m in shop.smtp.to(STAFF) if misconfigured.id in m["subject"]]
    assert "Mend its settings" in text_of(alert)


async def test_each_soft_decline_names_the_next_try_and_the_last_is_only_the_hold(shop):
    story = await shop.renewed_on_1_march(SOFT, dunning={"retry_days": [1, 3]})
    for days in (2, 8):
        await shop.mails(story)
        await story.advance(days=days)

    mails = await shop.mails(story)

    assert sorted(mail["subject"] for mail in mails) == [
        *["Your payment did not go through"] * 2,
        "Your subscription is on hold",
    ]
    everything = "".join(map(text_of, mails))
    assert "try again on 2 March 2027" in everything
    assert "try again on 5 March 2027" in everything
    assert all("/recovery/" in link_in(mail) for mail in mails)


async def test_a_stolen_card_reads_as_any_other_decline(shop):
    [mail] = await shop.mails(await shop.renewed_on_1_march(STOLEN))

    assert mail["subject"] == "Please update your payment method"
    assert "Your bank declined the payment." in text_of(mail)
    assert "by 8 March 2027" in text_of(mail)
    assert "stolen" not in (text_of(mail) + text_of(mail, "html")).lower()


async def test_a_declined_signup_is_promised_no_retry(shop):
    [mail] = await shop.mails(await shop.subscribe(SOFT))

    text = " ".join(text_of(mail).split())
    assert "To start your subscription, please pay with another method by 8 March 2027" in text
    assert "try again" not in text


async def test_a_request_for_authentication_asks_the_customer_to_confirm(shop):
    assert await shop.subjects(await shop.subscribe(NEEDS_3DS)) == ["Please confirm your payment"]


async def test_a_cancellation_is_confirmed_and_so_is_the_end(shop):
    story = await shop.subscribe(first_cycle="paid")
    await story.cancel()
    [confirmation] = await shop.mails(story)
    await story.advance(days=40)

    assert "will end on 1 April 2027" in text_of(confirmation)
    assert (await shop.subjects(story))[1:] == ["Your subscription has ended"]


async def test_a_manual_payment_is_asked_for_with_instructions_and_chased(shop):
    story = await shop.subscribe(payment_method={"gateway": "manual"})
    [due] = await shop.mails(story)
    await story.advance(days=15)

    assert "by 15 March 2027" in text_of(due)
    assert "IBAN DE00 1234<br>Hillside" in text_of(due, "html")
    order = (await story.show()).cycles[0].order_id
    assert (await shop.subjects(story))[1:] == [f"Reminder: order {order} is unpaid"]


async def test_a_trials_end_a_long_cycle_a_debit_and_an_expiring_card_are_announced(shop):
    expiring = card(PAYS) | {"card": {"last4": "4242", "expiry_month": 3, "expiry_year": 2027}}
    debit, paid = card("sandbox_sepa") | {"rail": "sepa"}, {"first_cycle": "paid"}
    for changes, days, subject in (
        ({"trial_days": 14}, 8, "Your trial ends on 15 March 2027"),
        (paid | {"interval": "1 year"}, 340, "Your subscription renews on 1 March 2028"),
        (paid | {"payment_method": debit}, 20, "We will debit €20.00 on 1 April 2027"),
        (paid | {"payment_method": expiring}, 5, "Your card is about to expire"),
    ):
        story = await shop.subscribe(**changes)
        await story.advance(days=days)

        assert await shop.subjects(story) == [subject]


async def test_a_price_rise_gives_both_prices_and_the_day(shop):
    story = await shop.subscribe(first_cycle="paid")
    await story.command("reprice", unit_prices=["22.00"])

    [mail] = await shop.mails(story)

    assert mail["subject"] == "Your price changes on 1 April 2027"
    assert "Old price: €20.00 every month" in text_of(mail)
    assert "New price: €22.00 every month" in text_of(mail)


async def test_a_dispute_is_told_as_a_hold_with_nothing_to_pay(own_shop):
    async with own_shop(mail={"skip": ["receipt"]}) as shop:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        story = await shop.subscribe()
        await story.sandbox("/_dispute")
        await story.shown_when(lambda view: view.status == "on_hold")

        [mail] = await shop.mails(story)

        assert "was disputed or reversed" in text_of(mail)
        assert "/recovery/" not in text_of(mail)
        assert (
            "cannot be made here" in (await shop.http.get(await shop.link(story, "recovery"))).text
        )
        assert (
            "disputed or reversed" in (await shop.http.get(await shop.link(story, "portal"))).text
        )


async def test_a_won_dispute_sends_no_second_receipt_and_announces_the_next_charge(own_shop):
    async with own_shop() as shop:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        story = await shop.subscribe()
        await shop.mails(story)
        await story.sandbox("/_dispute")
        await story.shown_when(lambda view: view.status == "on_hold")
        await story.advance(to="2027-05-10T09:00:00Z")
        before = len(await shop.mails(story))

        await story.sandbox("/_close_dispute", outcome="won")
        await story.shown_when(lambda view: view.status == "active")

        [mail] = (await shop.mails(story))[before:]
        assert mail["subject"] == "Your next payment is on 13 May 2027"
        assert "€20.00" in text_of(mail)


async def test_a_refund_is_announced(shop):
    story = await shop.subscribe(first_cycle="paid")
    await story.refund(1, "5.00")

    assert await shop.subjects(story) == ["Your refund of €5.00"]


async def test_names_stay_text_in_the_html(shop):
    name = '<script>x</script> "Ada" {{ 7 * 7 }}'
    story = shop.story(lines=[{"name": "<b>Beans</b>", "unit_price": "5"}])
    story.signup["customer"]["name"] = name
    await story.subscribe()

    [mail] = await shop.mails(story)

    assert f"Hello {name}," in text_of(mail)
    assert "&lt;b&gt;Beans" in text_of(mail, "html")
    assert "<script>" not in text_of(mail, "html")
