"""The pages speak the customer's language wherever they can know it."""

import re

from babel import Locale
from playwright.async_api import expect

from duely.operations.access import links
from duely.web.customer.addresses import countries
from tests.portal.reading import click, comes_true, fits_a_phone, paid, words_of
from tests.support.catalogue import unique
from tests.support.signups import GOODS
from tests.support.storefront import MERCHANT


def customer(locale):
    id = unique("customer")
    return {"id": id, "email": f"{id}@example.com", "name": "Ada", "locale": locale}


async def test_a_german_customer_is_charged_what_the_german_page_says(shop, page):
    story = await shop.subscribe(customer=customer("de_DE"), lines=GOODS)
    await page.goto(await shop.link(story, "portal"))
    await expect(page.locator("html")).to_have_attribute("lang", "de-DE")
    await expect(page.locator(".panel")).to_have_text("Nächste Zahlung 20,00 € am 1. April 2027")
    assert await fits_a_phone(page)

    await click(page, "Pausieren")
    await page.get_by_label("Pausieren bis").fill("2027-04-15")
    await click(page, "Weiter")
    await click(page, "Abonnement pausieren")
    await expect(page.get_by_role("status")).to_contain_text("Ihr Abonnement ist pausiert.")
    promise = await page.get_by_role("status").inner_text()
    day = re.search(r"am (\d+)\. (April 2027)", promise).expand(r"\1 \2")
    await comes_true(story, re.search(r"(\d+),(\d\d)\s€", promise).expand(r"\1.\2"), day)

    await page.reload()
    await expect(page.locator(".panel")).to_have_text("Nächste Zahlung 20,00 € am 15. Mai 2027")
    await comes_true(story, "20.00", "15 May 2027")
    assert await paid(story) == ["20.00"] * 3


async def test_a_page_is_in_the_customers_language_if_it_can_know_it_and_else_the_merchants(
    own_shop, tmp_path
):
    (tmp_path / "words").mkdir()
    (tmp_path / "words/fr.po").write_text('msgid "Your details"\nmsgstr "<i>Vous</i> & nous"\n')
    merchant = MERCHANT | {"locale": "nl_NL", "translations": tmp_path / "words"}
    async with own_shop(merchant=merchant, uses=("stripe", "braintree")) as shop:
        lines = [{"name": "<b>Café</b>", "unit_price": "20.00"}]
        story = await shop.subscribe(customer=customer("fr_FR"), lines=lines)
        link = await shop.link(story, "portal")

        assert "<i>Vous</i> & nous" in await words_of(shop, link)
        assert "Vous conservez <b>Café</b> jusqu" in await words_of(shop, f"{link}/cancel")
        assert "Veuillez indiquer une date" in await words_of(shop, f"{link}/pause?day=x")
        assert "Cette page" in await words_of(shop, f"{link}/nothing")
        back = await links.sign(shop.services, "return", story.id, 1, 0)
        assert "Paiement reçu" in await words_of(shop, f"/return/{back}")
        assert "Deze link werkt niet" in await words_of(shop, f"{link}x")
        assert "Deze pagina is verlopen" in await words_of(shop, "/gateways/braintree/x")

        await story.update(email="new@example.com", allow_in_history=True)
        assert "Ce lien a expiré" in await words_of(shop, link)

        signup = {"customer": customer("it_IT"), "payment_method": {"gateway": "braintree"}}
        form = await shop.hosted_page(await shop.link(await shop.subscribe(**signup), "checkout"))
        assert "Numero della carta" in await words_of(shop, form)


def test_countries_are_listed_as_their_language_orders_them():
    german, french = (list(countries(Locale(code)).values()) for code in ("de", "fr"))

    assert german[:2] == ["Afghanistan", "Ägypten"]
    assert french.index("Égypte") < french.index("Espagne") < french.index("États-Unis")
