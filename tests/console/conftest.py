import html
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import uuid4

import httpx2
import pytest
from argon2 import PasswordHasher

from duely.operations.access import staff
from tests.support.browser import browser, page  # noqa: F401
from tests.support.storefront import own_shop, shop  # noqa: F401

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    monkeypatch.setattr(staff, "_HASHER", PasswordHasher(time_cost=1, memory_cost=64))


@dataclass
class Form:
    http: httpx2.AsyncClient
    action: str
    fields: dict
    method: str = "post"

    async def send(self, **fields):
        how = "data" if self.method == "post" else "params"
        return await self.http.request(self.method, self.action, **{how: self.fields | fields})


@dataclass
class Desk:
    """Someone at the console, without a browser."""

    http: httpx2.AsyncClient
    name: str

    async def text(self, path, **query):
        response = await self.http.get(f"/console{path}", params=query)
        return text_of(response.raise_for_status())

    async def forms(self, path):
        """Each button of the page by its label, with the values that it would send."""
        return self.forms_in((await self.http.get(f"/console{path}")).raise_for_status(), path)

    def forms_in(self, response, path=""):
        found, form = {}, r'<form ([^>]*method="(post|get)"[^>]*)>(.*?)</form>'
        for tag, method, body in re.findall(form, response.text, re.S):
            label = re.search(r'aria-label="([^"]*)"', tag) or re.search(r">([^<]*)</button>", body)
            action = re.search(r'action="([^"]*)"', tag)
            inputs = re.findall(r'<input [^>]*name="([^"]*)" value="([^"]*)"', body)
            fields = {name: html.unescape(value) for name, value in inputs}
            address = action[1] if action else f"/console{path}"
            found.setdefault(label[1], Form(self.http, address, fields, method))
        return found

    async def press(self, path, label, **fields):
        """And confirms, if a preview follows."""
        response = await (await self.forms(path))[label].send(**fields)
        confirm = response.is_success and self.forms_in(response).get("Confirm")
        return await confirm.send() if confirm else response

    async def dialog(self, path, label):
        """Its text."""
        source = (await self.http.get(f"/console{path}")).raise_for_status().text
        return _text(re.search(rf'aria-label="{label}"[^>]*>(.*?)</form>', source, re.S)[1])

    async def sign_in(self, password=PASSWORD, path="/sign-in"):
        return await self.press(path, "Sign in", name=self.name, password=password)


def text_of(response):
    return _text(response.text.partition("</head>")[2])


def message_of(response):
    """The banner's tone and words."""
    found = re.search(r'<p class="banner (\w+)" role="\w+">(.*?)</p>', response.text, re.S)
    return found and (found[1], _text(found[2]))


def _text(body):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


@asynccontextmanager
async def desk_at(shop, role="operator", *, signed_in=True):  # noqa: F811
    account = await staff.add_account(shop.services, f"sam-{uuid4().hex[:6]}", role, PASSWORD)
    async with httpx2.AsyncClient(
        base_url=shop.settings.web.base_url, timeout=60, follow_redirects=True
    ) as http:
        if signed_in:
            token = await staff.sign_in(shop.services, account.name, PASSWORD)
            http.cookies.set("duely_console", token)
        yield Desk(http, account.name)


@pytest.fixture
async def operator(shop):  # noqa: F811
    async with desk_at(shop) as desk:
        yield desk


@pytest.fixture
async def stranger(shop):  # noqa: F811
    """Has an operator's account, and has not signed in."""
    async with desk_at(shop, signed_in=False) as desk:
        yield desk
