"""Trying a catalogue in a browser."""

import asyncio

from playwright.async_api import expect

from tests.console.conftest import desk_at
from tests.support.catalogue import on_plan, plan

DEARER = """
[[plans]]
id = "basic"
name = "</textarea><b>Basic</b>"
interval = "1 month"
prices = [{ currency = "USD", amount = "25.00" }]
"""


async def open_form(page, desk):
    address = str(desk.http.base_url.join("/console/what-if"))
    session = {"name": "duely_console", "value": desk.http.cookies["duely_console"]}
    await page.context.add_cookies([session | {"url": address}])
    await page.goto(address)


async def test_long_work_shows_its_progress_and_ends_when_the_page_is_left(
    operator, page, monkeypatch
):
    ended = asyncio.Event()

    async def without_end(services, request, progress):
        progress(1500, 100_000)
        try:
            await asyncio.Future()
        finally:
            ended.set()

    monkeypatch.setattr("duely.web.console.what_if.what_if", without_end)
    await open_form(page, operator)
    await page.get_by_label("A catalogue").fill("{}")
    await page.get_by_role("button", name="Work it out").click()

    await expect(page.locator(".progress").nth(1)).to_be_attached()
    await expect(page.get_by_role("status")).to_have_text(
        "Forecasting: 1,500 of 100,000 subscriptions"
    )
    await page.goto("about:blank")
    await ended.wait()


async def test_a_viewer_pastes_or_uploads_a_catalogue_and_reads_what_it_would_bring(
    own_shop, page, monkeypatch
):
    monkeypatch.setattr("duely.web.console.long_work.PATIENCE_SECONDS", 0.001)
    async with own_shop() as shop, desk_at(shop, "viewer") as viewer:
        await shop.client.apply_catalogue({"plans": [plan("basic", "20.00")]})
        story = await shop.subscribe(**on_plan("basic"))
        await story.advance(days=10)
        text, go = page.get_by_label("A catalogue"), page.get_by_role("button", name="Work it out")

        await open_form(page, viewer)
        await text.fill((await text.input_value()).replace("20.00", "22.001"))
        await go.click()
        await expect(page.get_by_role("alert")).to_contain_text("plan basic: prices.0: amount")

        await text.fill((await text.input_value()).replace("22.001", "22.00"))
        await go.click()
        await expect(page.locator(".tiles")).to_contain_text("$262.00 $240.00 before")

        file = {"name": "plans.toml", "mimeType": "text/plain", "buffer": DEARER.encode()}
        await page.get_by_label("Or a file").set_input_files(file)
        await page.get_by_label("Months").fill("3")
        await go.click()
        await expect(page.locator(".tiles")).to_contain_text("$70.00 $60.00 before")
        await expect(page.get_by_role("row", name=story.id)).to_contain_text("+$10.00")
        await expect(page.get_by_text("duely reprice --plan basic --currency USD")).to_be_visible()
        await expect(page.get_by_role("progressbar")).to_have_count(0)
        await expect(text).to_have_value(DEARER.lstrip())
        assert (await page.locator("html").bounding_box())["width"] <= page.viewport_size["width"]

        await page.get_by_label("Leave locked prices").check()
        await go.click()
        await expect(page.get_by_text("Nobody would pay anything else")).to_be_visible()
        assert (await story.show()).coming_terms is None


async def test_both_pages_are_closed_to_strangers_and_the_form_to_other_sites(stranger, operator):
    for method, path in (("GET", "upcoming"), ("GET", "what-if"), ("POST", "what-if")):
        response = await stranger.http.request(method, f"/console/{path}")
        assert response.url.path == "/console/sign-in"
    assert (
        await operator.http.post("/console/what-if", data={"catalogue": "{}"})
    ).status_code == 403
    assert "Paste a catalogue" in (await operator.press("/what-if", "Work it out")).text
