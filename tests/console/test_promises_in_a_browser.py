"""Each promise is read off the page, and compared with what the sandbox then takes."""

import re
from datetime import datetime

from playwright.async_api import expect

from tests.console.test_support_in_a_browser import confirm, press, preview, sign_in

LONG_NAME = "Kaffeespezialitätenjahresabonnement" * 4


def at_once(promise):
    return re.findall(r"€([\d.]+) for [\w ]+ is charged at once", promise)


async def keeps(story, promise):
    """Nothing is taken before the promised day, and the promised amount on it."""
    amount, day = re.search(r"next payment is €([\d.]+) on (\d+ \w+ \d+)", promise).groups()
    date, before = datetime.strptime(f"{day} Z", "%d %b %Y %z").date(), await story.amounts_paid()
    await story.advance(to=f"{date}T00:00:00Z")
    assert await story.amounts_paid() == before
    await story.advance(to=f"{date}T23:59:00Z")
    assert await story.amounts_paid() == [*before, amount]


async def fits(page):
    widths = "e => [e.scrollWidth, e.clientWidth]"
    for part in await page.locator("html, section, :popover-open").all():
        content, room = await part.evaluate(widths)
        assert content <= room, await part.inner_text()


async def test_lines_are_edited_on_a_phone_and_cost_what_the_preview_said(shop, stranger, page):
    tea = {"name": "Tea", "unit_price": "5.00", "sku": "T1", "options": {"Leaf.size": "Big"}}
    story = await shop.subscribe(
        lines=[
            {"name": LONG_NAME, "unit_price": "15.00", "tax_rate": "7"},
            {"name": "Tin", "unit_price": "1.00", "tax_rate": "19", "ships": True},
            tea | {"tax_rate": "19", "tax_inclusive": True, "ships": True},
        ],
        shipping={"name": "Post", "unit_price": "4.90", "tax_rate": "19"},
        coupon={"code": "TEN", "percent_off": "10", "renewals": 1},
    )
    await sign_in(page, shop, stranger, f"/subscriptions/{story.id}")
    await page.get_by_role("button", name="Edit lines").click()
    dialog = page.get_by_role("dialog", name="Edit lines")
    for line, fields in {
        "Line 1": {"Unit price": "25.00"},
        "Line 2": {"Quantity": "0"},
        "Line 3": {"Name": "Green tea", "Quantity": "2"},
        "New line": {"Name": "Newsletter", "Unit price": "2.00", "Tax in %": "0"},
    }.items():
        for label, value in fields.items():
            await dialog.get_by_role("group", name=line).get_by_label(label).fill(value)
    await fits(page)
    await dialog.get_by_role("button", name="Preview").click()
    promise = await page.locator(".promise").inner_text()
    await fits(page)
    await confirm(page)

    prices = re.findall(r"€([\d.]+) every month", promise)
    assert (at_once(promise), prices) == ([], ["40.71", "44.58"])
    await keeps(story, promise)
    await story.advance(days=30)
    assert (await story.amounts_paid())[1:] == prices
    _, green, new = (await story.show()).lines
    assert (green.name, green.quantity, green.sku) == ("Green tea", 2, "T1")
    assert (green.options, green.tax_inclusive, green.ships) == (tea["options"], True, True)
    assert (new.name, new.sku, new.ships) == ("Newsletter", None, False)

    await page.reload()
    await expect(page.get_by_role("status")).to_have_count(0)
    promise = await preview(page, "Pause", {"Until": "2027-07-15T09:00"})
    await confirm(page)
    await expect(page.locator(".standing")).to_contain_text("€44.58 Cycle 4, on 15 Jul 2027")
    await keeps(story, promise)


async def test_a_hold_is_ended_and_a_cancellation_undone_as_the_dialogs_say(shop, stranger, page):
    story = await shop.subscribe(dunning={"retry_days": [1]})
    await story.sandbox("/_script", tokens=["sandbox_soft"] * 2)
    await story.advance(to="2027-04-20T12:00:00Z")
    await page.set_viewport_size({"width": 1280, "height": 800})
    await sign_in(page, shop, stranger, f"/subscriptions/{story.id}")
    await expect(page.locator(".title")).to_contain_text("On hold")

    await page.get_by_role("button", name="Charge cycle 2 now").click()
    promise = await page.get_by_role("dialog", name="Charge cycle 2 now").inner_text()
    await fits(page)
    await confirm(page)
    assert "20 May 2027" in promise
    assert (await story.amounts_paid())[1:] == at_once(promise) == ["20.00"]
    await expect(page.get_by_role("status")).to_contain_text("Cycle 2 paid: 20.00 EUR")
    await fits(page)

    await press(page, "Cancel at period end")
    await expect(page.get_by_role("status")).to_contain_text("it ends on 20 May 2027")
    await press(page, "Undo cancellation")
    await page.go_back()
    await expect(page.get_by_role("button", name="Cancel at period end")).to_be_visible()
    await expect(page.get_by_role("status")).to_have_count(0)
    await keeps(story, promise)
