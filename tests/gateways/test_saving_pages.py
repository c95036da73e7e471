"""Pages that only save a method, whether the gateway hosts them or Duely does."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import httpx2
import pytest
from fastapi import FastAPI

from duely.billing.money import Money
from duely.gateways.protocol import GatewayError
from duely.settings.merchant import Merchant
from duely.settings.web import WebSettings
from duely.web import gateway_pages
from duely.web.rate_limit import new_limiter

NOTHING = Money(minor=0, currency="EUR")
OWN_FIELDS = ["braintree", "cybersource"]
OWN_FORMS = ["authorizenet", *OWN_FIELDS]


@pytest.fixture(params=[*OWN_FORMS, "http", "paypal"])
def gateway_name(request):
    return request.param


@pytest.fixture
async def web(rig, monkeypatch):
    """With no ledger, so that a saved card has to be found at the gateway."""
    monkeypatch.setattr(gateway_pages, "handle_notification", AsyncMock())
    app = FastAPI()
    app.include_router(gateway_pages.router)
    app.state.limiter = new_limiter()
    settings = SimpleNamespace(web=WebSettings(), merchant=Merchant())
    app.state.services = SimpleNamespace(gateways={rig.name: rig.gateway}, settings=settings)
    transport = httpx2.ASGITransport(app)
    async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as web:
        yield web


async def enter_card(rig, web, opened, *, pays=True):
    if rig.name in OWN_FIELDS:
        token = "sandbox_paid" if pays else "sandbox_soft"
        return await web.post(opened.url, data={"token": token, "country": "GB"})
    url = opened.url
    if rig.name == "authorizenet":
        html = (await web.get(url)).text
        action, token = re.search(r'action="(.*?)".*?value="(.*?)"', html, re.S).groups()
        url = (await rig.http.post(action, data={"token": token})).headers["location"]
    return await rig.http.post(url, data={"card": "pays" if pays else "declines"})


async def test_a_card_is_saved_for_no_money_and_then_renews_unattended(rig, web):
    page, opened = await rig.open_page(NOTHING)
    assert (await enter_card(rig, web, opened, pays=False)).status_code == 402
    assert (await rig.gateway.read_page(page, opened.id)).outcome == "unknown"

    assert (await enter_card(rig, web, opened)).headers["location"] == f"{rig.url}/_back"

    saved = await rig.gateway.read_page(page, opened.id)
    assert await rig.gateway.close_page(page, opened.id) == saved
    assert await rig.outcomes() == []
    rig.adapter.check_chargeable(saved.saved_method, rig.charge().amount)
    assert (await rig.send(method=saved.saved_method)).outcome == "paid"


async def test_a_page_is_never_opened_for_money(rig):
    with pytest.raises(GatewayError, match="only save"):
        await rig.open_page()


async def test_opening_again_gives_the_same_page(rig):
    page = rig.page(NOTHING)

    assert await rig.gateway.open_page(page, rig.url) == await rig.gateway.open_page(page, rig.url)


async def test_a_page_is_over_when_closed_but_not_when_the_gateway_is_silent(rig):
    page, opened = await rig.open_page(NOTHING)
    await rig.control("faults", fault="down")

    assert (await rig.gateway.close_page(page, opened.id)).outcome == "unknown"
    assert (await rig.gateway.close_page(page, opened.id)).outcome == "not_sent"


@pytest.mark.parametrize("gateway_name", OWN_FORMS)
async def test_an_expired_or_altered_address_shows_no_form(rig, web):
    _, good = await rig.open_page(NOTHING)
    page, old = await rig.open_page(NOTHING, expires_at=datetime.now(UTC) - timedelta(seconds=1))

    for url in (old.url, good.url + "x", good.url.replace(rig.name, "stripe")):
        reply = await web.post(url, data={"token": "sandbox_paid", "country": "GB"})
        assert (reply.status_code, "<form" in reply.text) == (404, False)
    assert (await rig.gateway.read_page(page, old.id)).outcome == "not_sent"


@pytest.mark.parametrize("gateway_name", OWN_FORMS)
async def test_a_description_stays_text_and_an_outage_is_explained(rig, web):
    _, opened = await rig.open_page(NOTHING, description="<b>Tea</b>")
    await rig.control("faults", fault="down")

    down, up = await web.get(opened.url), await web.get(opened.url)

    assert (down.status_code, up.status_code) == (503, 200)
    assert "&lt;b&gt;Tea" in up.text


@pytest.mark.parametrize("gateway_name", OWN_FIELDS)
async def test_a_form_is_no_place_to_try_a_list_of_cards(rig, web):
    _, opened = await rig.open_page(NOTHING)

    tries = [(await enter_card(rig, web, opened, pays=False)).status_code for _ in range(11)]

    assert tries == [402] * 10 + [429]
