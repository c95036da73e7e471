"""Whatever support staff paste leads to its subscription, on either database."""

import asyncio
from unicodedata import normalize

import pytest
from sqlalchemy import select

from duely.ledger import payment_news
from duely.ledger.tables.subscriptions import attempts, refunds, subscriptions
from duely.operations.support import lists
from duely.operations.support.customers import erase_customer
from tests.console.conftest import desk_at
from tests.payments.conftest import Shop
from tests.support.signups import SOFT, card
from tests.support.storefront import open_storefront

GATEWAYS = ("stripe", "adyen", "paypal", "woopayments")


@pytest.fixture(scope="module")
async def shop(temporal, tmp_path_factory):
    async with open_storefront(temporal, tmp_path_factory.mktemp("search"), uses=GATEWAYS) as shop:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        yield shop


async def found(shop, words):
    return [row.subscription.id for row in await lists.find(shop.services, lists.Search(q=words))]


async def stored(story, table):
    async with story.stack.services.ledger.reading() as connection:
        return (await connection.execute(select(table).filter_by(subscription_id=story.id))).all()


async def bank_ids(story):
    charges = await story.stack.sandbox.get("/_charges", subscription=story.id, ids=True)
    return [charge["id"] for charge in charges]


async def test_stripes_ids_of_a_decline_a_payment_a_refund_and_a_dispute(shop):
    method = card() | {"customer": "cus_OnlyHers", "mandate": "mandate_OnlyHers"}
    story, _ = await asyncio.gather(shop.subscribe(payment_method=method), shop.subscribe())
    await story.sandbox("/_script", tokens=[SOFT])
    await story.advance(days=33)
    await story.refund(1, "5.00")
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    await story.sandbox("/_dispute", cycle=2)
    await story.shown_when(lambda view: view.status == "on_hold")

    charges, made = await bank_ids(story), await stored(story, attempts)
    assert [id[:3] for id in charges] == ["ch_"] * 3
    [dispute] = [attempt.dispute["gateway_id"] for attempt in made if attempt.dispute]
    [refund], first = await stored(story, refunds), made[0]
    for words in (
        *(*charges, first.payment_id, dispute, refund.gateway_id),
        *("cus_OnlyHers", "mandate_OnlyHers", refund.reference, first.reference.lower()),
        f"\N{LEFT-TO-RIGHT MARK}{charges[0]}",
        f"https://dashboard.example/test/payments/{first.payment_id}?tab=events",
        f"SEPA 02.03.2027 HILLSIDE COFFEE {first.reference} 20,00 EUR 1",
        f"{first.reference}_charge",
        f"Subscription {story.id}, cycle 2",
        f"{story.id}/2",
    ):
        assert await found(shop, words) == [story.id], words
    assert await found(shop, "cus_Only") == []


async def test_each_gateways_ids_of_a_payment_and_of_a_returned_debit(shop):
    payers = Shop(shop, shop.settings.web.base_url)
    woo, paypal, debit = await asyncio.gather(
        payers.subscribe("woopayments"),
        payers.subscribe("paypal"),
        payers.subscribe("stripe", "sandbox_sepa", "sepa"),
    )
    await debit.sandbox("/_settle")
    await debit.shown_when(lambda view: view.paid_through)
    await debit.sandbox("/_bounce")
    await debit.shown_when(lambda view: view.status == "past_due")

    [intent], [in_shop] = await bank_ids(woo), await stored(woo, attempts)
    assert intent.startswith("pi_")
    for words in (intent, intent.replace("pi_", "ch_"), f"Order #{in_shop.payment_id}"):
        assert woo.id in await found(shop, words), words
    [capture], [at_paypal] = await bank_ids(paypal), await stored(paypal, attempts)
    assert at_paypal.intent_id not in (None, capture)
    for words in (capture, at_paypal.intent_id):
        assert await found(shop, words) == [paypal.id]
    [bounced] = await stored(debit, attempts)
    async with shop.services.ledger.reading() as connection:
        [news] = await payment_news.about(connection, "stripe", bounced.payment_id)
    for words in (*await bank_ids(debit), news["dispute_id"]):
        assert await found(shop, words) == [debit.id]


async def test_an_order_number_is_found_however_it_is_put(shop):
    checkout = {"order_number": "WC-70412", "lines": [{"total": "20.00"}]}
    story = await shop.subscribe(first_cycle="paid", checkout=checkout)
    ours = (await story.show()).cycles[0].order_id
    for form in ("{}", "#{}", "Order {}", "order #{}", "ORDER NO. {}", "Bestellung Nr. {}"):
        assert story.id in await found(shop, form.format(ours)), form
        assert await found(shop, form.format("wc-70412")) == [story.id], form
    for words in ("Order", "#", "Order 999999", "9" * 40, f"#000{ours}", "\N{ZERO WIDTH SPACE}"):
        assert await found(shop, words) == [], words
    async with desk_at(shop, "viewer") as viewer:
        response = await viewer.http.get("/console/subscriptions", params={"q": "Order WC-70412"})
    assert response.url.path == f"/console/subscriptions/{story.id}"


async def test_a_name_is_found_in_any_case_and_form_until_it_is_changed_or_erased(shop):
    names = {
        "Jürgen Müller": ["MÜLLER", normalize("NFD", "müller JÜRGEN"), "muller"],
        normalize("NFD", "Zoé Weiß"): ["ZOÉ WEISS", "weiß"],
        "Οδυσσεύς Παππάς": ["ΠΑΠΠΑΣ", "οδυσσεύσ"],
        "İpek Yılmaz": ["ipek YILMAZ"],  # noqa: RUF001
        "Orderly O\N{RIGHT SINGLE QUOTATION MARK}Neill 100%": ["o'neill", "orderly", "%"],
    }
    stories = await asyncio.gather(
        *(
            shop.subscribe(customer={"id": f"c{n}x", "email": f"ÉMILE{n}@x.example", "name": name})
            for n, name in enumerate(names)
        )
    )
    for story, spellings in zip(stories, names.values(), strict=True):
        for words in spellings:
            assert await found(shop, words) == [story.id], words
    story = stories[0]
    assert await found(shop, "émile0@") == [story.id]

    await story.command("update", name="Jürgen Öztürk")
    assert (await found(shop, "MÜLLER"), await found(shop, "ÖZTÜRK")) == ([], [story.id])
    await story.cancel(now=True)
    await Shop(shop, None).all_news_applied()
    await erase_customer(shop.services, "c0x", "test")
    async with shop.services.ledger.reading() as connection:
        row = (await connection.execute(select(subscriptions).filter_by(id=story.id))).one()
    assert (row.search_text, row.gateway_customer) == (f"{story.id} erased@erased.invalid", None)
