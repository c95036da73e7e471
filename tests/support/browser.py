"""A real browser. A conftest.py takes it with `from tests.support.browser import browser, page`."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
PHONE = {"width": 375, "height": 740}
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
async def browser():
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH, for example from `apt install chromium`")
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=CHROMIUM, args=[LOOPBACK_ONLY])
        yield chromium
        await chromium.close()


@pytest.fixture
async def page(browser):
    """A tab on a phone, with no cookies and with JavaScript off."""
    async with await browser.new_context(viewport=PHONE, java_script_enabled=False) as context:
        context.set_default_timeout(60_000)
        yield await context.new_page()
