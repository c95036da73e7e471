from playwright.async_api import expect

from tests.console.conftest import PASSWORD
from tests.support.signups import SOFT
from tests.support.storefront import link_in


async def press(page, label, fill=None, confirm="Confirm"):
    await page.get_by_role("button", name=label, exact=True).first.click()
    dialog = page.get_by_role("dialog", name=label)
    for name, value in (fill or {}).items():
        await dialog.get_by_label(name).fill(value)
    async with page.expect_navigation():
        await dialog.get_by_role("button", name=confirm).click()


async def preview(page, label, fill):
    """Gives what the next page promises."""
    await press(page, label, fill, confirm="Preview")
    return await page.locator(".promise").inner_text()


async def confirm(page):
    async with page.expect_navigation():
        await page.get_by_role("button", name="Confirm").click()


async def sign_in(page, shop, desk, path=""):
    await page.goto(f"{shop.settings.web.base_url}/console{path}")
    await page.get_by_label("Name").fill(desk.name)
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Sign in").click()


async def test_an_agent_explains_a_decline_and_puts_things_right(shop, stranger, page):
    story = await shop.subscribe()
    await story.sandbox("/_script", tokens=[SOFT])
    await page.set_viewport_size({"width": 1280, "height": 900})
    await sign_in(page, shop, stranger)
    await page.get_by_role("searchbox").fill(story.signup["customer"]["email"].upper())
    await page.keyboard.press("Enter")

    await press(page, "Advance clock", {"Days": "31"})
    await expect(page.locator(".title")).to_contain_text("Past due")
    await expect(page.locator(".cycle").first).to_contain_text("not enough money")
    await expect(page.locator(".standing")).to_contain_text("Cycle 2, retried on 2 Apr 2027")

    await press(page, "Send recovery link")
    assert "/recovery/" in link_in((await shop.mails(story))[-1])
    await press(page, "Charge cycle 2 now")
    await expect(page.locator(".title")).to_contain_text("Active")
    await expect(page.locator(".timeline")).to_contain_text("Mailed the customer: fresh link")
    await expect(page.locator(".timeline")).to_contain_text(f"staff:{stranger.name}")

    await press(page, "Refund", {"Amount": "25.00"})
    await expect(page.get_by_role("alert")).to_contain_text("Only 20.00 EUR")
    await press(page, "Refund", {"Amount": "5.00"})
    await story.shown_when(lambda view: [r.status for r in view.cycles[1].refunds] == ["succeeded"])
    assert [r["amount"] for r in await shop.sandbox.get("/_refunds", subscription=story.id)] == [
        "5.00"
    ]

    assert "€40.00 every month" in await preview(page, "Change plan", {"Quantity": "2"})
    await confirm(page)
    await expect(page.locator("aside")).to_contain_text("2 \N{MULTIPLICATION SIGN} €20.00")
    await preview(page, "Pause", {"Until": "2027-07-01T09:00"})
    await confirm(page)
    assert f"{(await story.show()).paused_until:%F %R}" == "2027-07-01 09:00"
    assert await story.charges() == [(1, "paid"), (2, "declined"), (2, "paid"), (2, "paid")]

    await page.get_by_role("link", name="Month-end").click()
    await page.get_by_label("From").fill("2027-03-01")
    await page.get_by_label("Until").fill("2027-04-30")
    async with page.expect_download() as download:
        await page.get_by_role("button", name="Download refunds").click()
    assert story.id in (await (await download.value).path()).read_text()
