"""Mail waits in the outbox here until a test sends it, so events can overtake it."""

from dataclasses import replace

import pytest

from duely.billing.money import Money
from duely.operations.notifications import mail_delivery
from duely.operations.outbox.relay import drain
from tests.support.signups import PAYS, SOFT, STOLEN, card
from tests.support.storefront import link_in, open_storefront, text_of

[MAIL] = mail_delivery.CHANNELS
BEANS = {
    "lines": [{"name": "Beans", "unit_price": "15.00", "tax_rate": "7", "ships": True}],
    "shipping": {"name": "Shipping", "unit_price": "4.90", "tax_rate": "19"},
}


@pytest.fixture(scope="module")
async def shop(temporal, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mail_delivery, "CHANNELS", [])
        home = tmp_path_factory.mktemp("promises")
        async with open_storefront(temporal, home, uses=("stripe",)) as shop:
            await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
            yield shop


async def sent(story):
    """The text of each mail that goes to the customer now, by its subject."""
    shop, address = story.stack, story.signup["customer"]["email"]
    before = len(shop.smtp.to(address))
    await drain(shop.services, MAIL)
    mails = (await shop.mails(story))[before:]
    by_subject = {mail["subject"]: " ".join(text_of(mail).split()) for mail in mails}
    assert len(by_subject) == len(mails)
    return by_subject


async def only(story, subject):
    mails = await sent(story)
    assert list(mails) == [subject]
    return mails[subject]


async def test_a_price_rise_and_a_receipt_count_tax_shipping_and_a_coupon_that_runs_out(shop):
    coupon = {"code": "TEN", "percent_off": "10", "renewals": 1}
    story = await shop.subscribe(**BEANS, coupon=coupon)
    [receipt] = (await sent(story)).values()
    assert "Your next payment is €20.28 on 1 April 2027." in receipt

    await story.command("reprice", unit_prices=["20.00"])
    await story.command("reprice", unit_prices=["25.00"])

    rise = await only(story, "Your price changes on 1 April 2027")
    assert "Old price: €20.28 every month New price: €29.91 every month" in rise
    assert "From 1 May 2027, the price is €32.58 every month." in rise
    await story.advance(to="2027-05-02T09:00:00Z")
    assert await story.amounts_paid() == ["20.28", "29.91", "32.58"]


async def test_a_rise_is_told_only_while_it_stands(shop):
    story = await shop.subscribe(first_cycle="paid")
    await story.command("reprice", unit_prices=["22.00"])
    await story.command("reprice", unit_prices=["20.00"])
    assert await sent(story) == {}

    await story.command("reprice", unit_prices=["18.00"])
    assert await sent(story) == {}


async def test_someone_who_is_leaving_gets_the_full_notice_in_case_they_stay(shop):
    cancelling, changing = [await shop.subscribe(first_cycle="paid") for _ in range(2)]
    await cancelling.cancel()
    await only(cancelling, "Your cancellation is confirmed")
    await changing.change({"lines": [{"name": "Light", "unit_price": "5.00"}]})

    for story in (cancelling, changing):
        await story.command("reprice", unit_prices=["23.00"])

        rise = await only(story, "Your price changes on 31 March 2027")
        assert "only if your present subscription carries on" in rise
        assert "New price: €23.00" in rise
    await cancelling.cancel(undo=True)
    assert await sent(cancelling) == {}


async def test_someone_whose_billing_stands_still_is_told_of_a_rise_while_its_notice_runs(shop):
    paused, barred = await shop.subscribe(first_cycle="paid"), await shop.renewed_on_1_march(STOLEN)
    await paused.pause()
    await only(barred, "Please update your payment method")

    for story in (paused, barred):
        await story.command("reprice", unit_prices=["22.00"])

        assert "New price: €22.00" in await only(story, "Your price changes on 31 March 2027")


async def test_the_first_charge_after_a_pause_is_announced_as_it_then_stands(shop):
    story = await shop.subscribe(**BEANS, first_cycle="paid")
    await story.pause("2027-04-15T09:00:00Z")
    await story.advance(to="2027-04-13T09:00:00Z")
    await story.pause("2027-04-20T09:00:00Z")
    assert await sent(story) == {}

    await story.advance(to="2027-04-18T09:00:00Z")
    await story.command("update", tax_rates=["19"])

    notice = await only(story, "After your pause: your next payment is on 20 April 2027")
    assert "Next payment: €23.68" in notice
    await story.advance(to="2027-04-20T08:00:00Z")
    assert await story.amounts_paid() == []
    await story.advance(to="2027-04-20T10:00:00Z")
    assert await story.amounts_paid() == ["23.68"]


async def test_a_reminder_goes_out_in_a_pause_but_not_after_a_skip_or_a_cancellation(shop):
    debit = {"payment_method": card("sandbox_sepa") | {"rail": "sepa"}, "first_cycle": "paid"}
    paused, skipped, cancelled = [await shop.subscribe(**BEANS | debit) for _ in range(3)]
    await paused.pause("2027-04-05T09:00:00Z")
    for story in (paused, skipped, cancelled):
        await story.advance(to="2027-03-25T09:00:00Z")
    await skipped.skip()
    await cancelled.cancel()

    await only(paused, "We will debit €21.88 on 5 April 2027")
    assert await shop.subjects(skipped) == []
    assert await shop.subjects(cancelled) == ["Your cancellation is confirmed"]


async def test_only_the_latest_news_of_an_unpaid_cycle_is_sent(shop):
    dunning = {"retry_days": [1, 3, 2], "final_action": "hold_then_cancel", "cancel_after_days": 10}
    story = await shop.renewed_on_1_march(SOFT, dunning=dunning)
    await story.advance(to="2027-03-03T09:00:00Z")

    failure = await only(story, "Your payment did not go through")
    assert "try again on 5 March 2027, for €20.00" in failure

    await story.advance(to="2027-03-08T09:00:00Z")

    hold = await only(story, "Your subscription is on hold")
    assert "cancelled on 17 March 2027" in hold
    assert "Pay €20.00 and restart" in hold
    await story.set_method(card(PAYS))
    [receipt] = (await sent(story)).values()
    assert "active again" in receipt
    assert "Your next payment is €20.00 on 8 April 2027." in receipt
    assert await story.amounts_paid() == ["20.00"]


async def test_an_order_that_is_overdue_is_not_asked_for_by_a_day_that_has_passed(shop):
    story = await shop.subscribe(payment_method={"gateway": "manual"})
    await story.advance(days=15)

    [subject] = await sent(story)
    assert subject.startswith("Reminder: order")


async def test_a_hosted_trial_is_welcomed_with_its_charges_and_a_way_to_cancel(shop):
    hosted = {"payment_method": {"gateway": "stripe"}}
    fee = {"signup_fee": {"name": "Signup fee", "unit_price": "5.00"}}
    story = await shop.subscribe(**hosted | fee, trial_days=14)
    await story.set_method(card(PAYS))

    welcome = await only(story, "Your trial has started")

    assert "First payment: €25.00 Date: 15 March 2027" in welcome
    assert "From 15 April 2027, the price is €20.00 every month." in welcome
    [mail] = await shop.mails(story)
    assert "/cancel" in (await shop.http.get(link_in(mail))).text
    await story.set_method(card("pm_card_mastercard"))
    assert await sent(story) == {}
    await story.advance(to="2027-04-16T09:00:00Z")
    assert await story.amounts_paid() == ["25.00", "20.00"]

    assert await sent(await shop.subscribe(trial_days=14)) == {}
    charged_at_once = await shop.subscribe(**hosted)
    await charged_at_once.set_method(card(PAYS))
    [subject] = await sent(charged_at_once)
    assert subject.startswith("Your receipt")


async def test_a_refund_that_fails_is_told_whether_or_not_its_own_mail_had_gone(shop):
    story = await shop.subscribe()
    await sent(story)

    async def refunds_are(*statuses):
        await story.shown_when(
            lambda view: [r.status for r in view.cycles[0].refunds] == [*statuses]
        )

    await story.refund(1, "5.00")
    await refunds_are("succeeded")
    await only(story, "Your refund of €5.00")
    await story.sandbox("/_fail_refund")
    await refunds_are("failed")
    await only(story, "Your refund of €5.00 did not go through")

    await story.refund(1, "6.00")
    await refunds_are("failed", "succeeded")
    await story.sandbox("/_fail_refund")
    await refunds_are("failed", "failed")
    await only(story, "Your refund of €6.00 did not go through")
    assert await story.money_held() == 20


async def test_a_refund_that_the_gateway_makes_for_another_amount_has_not_failed(shop, monkeypatch):
    story, stripe = await shop.subscribe(), shop.services.gateways["stripe"]
    await sent(story)
    refund, less = stripe.refund, Money(minor=500, currency="EUR")
    monkeypatch.setattr(stripe, "refund", lambda asked: refund(replace(asked, amount=less)))

    await story.refund(1, "12.00")
    await story.shown_when(lambda view: view.cycles[0].refunds[-1].status == "succeeded")

    await only(story, "Your refund of €5.00")
    assert await story.money_held() == 15
