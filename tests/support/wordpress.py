"""A real WordPress with the plugin, and a person who uses it over plain HTTP."""

import asyncio
import html
import json
import os
import re
import shlex
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass
from html.parser import HTMLParser
from uuid import uuid4

import httpx2

from duely.shops.woocommerce.api import WooCommerceApi
from tests.support.servers import eventually

NAMES = ("URL", "KEY", "SECRET", "PHP")
URL, KEY, SECRET, PHP = (os.environ.get(f"TEST_WOOCOMMERCE_{name}") for name in NAMES)
SUBSCRIPTIONS = "woocommerce-subscriptions/woocommerce-subscriptions.php"
TAB = "/my-account/subscriptions/"
PASSWORD = "a long pass phrase 7!"
ADDRESS = {
    "first_name": "Mira",
    "last_name": "Okonkwo",
    "address_1": "Beispielweg 1",
    "city": "Berlin",
    "postcode": "10115",
    "country": "DE",
}
_RUN_JOBS = """
$mails = [];
add_filter('wp_mail', function ($mail) use (&$mails) {
    $mails[] = $mail['message'];
    return $mail;
});
foreach (as_get_scheduled_actions(['hook' => $hook, 'status' => 'pending', 'per_page' => 99], 'ids')
    as $id) ActionScheduler::runner()->process_action($id);
return $mails;
"""


def text_of(page):
    shown = re.sub(r"<(script|style)\b.*?</\1>|<[^>]+>", " ", page, flags=re.S)
    return " ".join(html.unescape(shown).split())


def link_to(part, page):
    links = map(html.unescape, re.findall(r'href="([^"]*)"', page))
    return next((link for link in links if part in link), None)


class Forms(HTMLParser):
    """Each form of a page, as its address and what it would send untouched."""

    def __init__(self, page):
        super().__init__()
        self.found, self._select = [("", {})], None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given, fields = dict(attributes), self.found[-1][1]
        is_unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
        if tag == "form":
            self.found.append((given.get("action", ""), {}))
        elif tag == "select":
            self._select = given.get("name")
        elif tag == "option" and "selected" in given:
            fields[self._select] = given.get("value")
        elif tag == "input" and "name" in given and not is_unticked:
            fields[given["name"]] = given.get("value") or ""


class Visitor(httpx2.AsyncClient):
    def __init__(self):
        super().__init__(base_url=URL, follow_redirects=True, timeout=90, trust_env=False)
        self.email = f"{uuid4().hex[:10]}@example.com"

    async def page(self, url):
        answer = await self.get(url)
        assert answer.status_code == 200, url
        return answer.text

    async def read(self, url):
        return text_of(await self.page(url))

    async def form(self, url, having):
        """The first form with that in its address, or among its names and values."""
        page = await self.get(url)
        for action, fields in Forms(page.text).found:
            if action.endswith(having) or having in (*fields, *fields.values()):
                return str(page.url.join(action)), fields
        raise AssertionError(f"no form has {having}: {text_of(page.text)}")

    async def submit(self, url, having, **fields):
        action, given = await self.form(url, having)
        return await self.post(action, data=given | fields)

    async def sign_in(self, name):
        fields = {"username": name, "password": PASSWORD, "login": "1"}
        await self.submit("/my-account/", "woocommerce-login-nonce", **fields)

    async def store(self, path, body=None):
        """The API of the cart and checkout blocks."""
        cart = await self.get("/wp-json/wc/store/v1/cart")
        if body is None:
            return cart.json()
        headers = {"Nonce": cart.headers["nonce"]}
        return (await self.post(f"/wp-json/wc/store/v1{path}", json=body, headers=headers)).json()

    async def add(self, product, quantity=1):
        return await self.store("/cart/add-item", {"id": product, "quantity": quantity})

    async def block_checkout(self, method, payment=None):
        body = {
            "billing_address": ADDRESS | {"email": self.email},
            "shipping_address": ADDRESS,
            "payment_method": method,
            "payment_data": [
                {"key": key, "value": value} for key, value in (payment or {}).items()
            ],
        }
        answer = await self.store("/checkout", body)
        redirect = answer.get("payment_result", {}).get("redirect_url")
        return answer | {"redirect": redirect}

    async def classic_checkout(self, method, payment=None, query=""):
        _, fields = await self.form("/classic-checkout/", "woocommerce-process-checkout-nonce")
        fields |= {f"billing_{k}": v for k, v in (ADDRESS | {"email": self.email}).items()}
        fields |= {"payment_method": method, "ship_to_different_address": ""} | (payment or {})
        return (await self.post(f"/?wc-ajax=checkout{query}", data=fields)).json()

    async def portal(self, subscription):
        return str((await self.submit(TAB, subscription, duely_action="manage")).url)


async def php(code, **variables):
    """Runs a function's body in the shop, and gives what it returns."""
    given = json.dumps(variables).encode().hex()
    program = (
        f"$result = (function () {{ extract(json_decode(hex2bin('{given}'), true)); {code} }})();"
        "echo PHP_EOL, json_encode($result);"
    )
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*shlex.split(PHP), program, stdout=pipe)
    printed, _ = await process.communicate()
    assert process.returncode == 0, printed
    return json.loads(printed.splitlines()[-1])


async def set_options(**options):
    """Gives what they were."""
    code = """
    foreach ($options as $name => $value) {
        $before[$name] = get_option($name, null);
        $value === null ? delete_option($name) : update_option($name, $value);
    }
    return $before;
    """
    return await php(code, options=options)


@asynccontextmanager
async def options(**changed):
    before = await set_options(**changed)
    try:
        yield
    finally:
        await set_options(**before)


@asynccontextmanager
async def duely_down():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with options(duely_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"):
            yield
    await php("delete_transient('duely_silent');")


async def run_jobs(hook):
    """Those that wait now, whenever they are due. Gives the mail that they sent."""
    return await php(_RUN_JOBS, hook=hook)


async def switch_subscriptions(*, on):
    await php(
        "$on ? activate_plugin($name) : deactivate_plugins($name);", on=on, name=SUBSCRIPTIONS
    )


@dataclass
class Site:
    """The shop's REST API, and the `duely dev` that it is connected to."""

    rest: WooCommerceApi
    duely: httpx2.AsyncClient
    sandbox: httpx2.AsyncClient
    staff: Visitor
    folder: object

    async def product(self, price="9.99", *, ships=False, terms=None, **fields):
        meta = [{"key": f"duely_{name}", "value": value} for name, value in (terms or {}).items()]
        body = {"name": "Club", "regular_price": price, "virtual": not ships, "meta_data": meta}
        return (await self.rest.post("/products", body | fields))["id"]

    async def sign_up_beside(self, subscription, **changes):
        """Another for the same customer, made without the shop."""
        signup = {
            "id": f"sub_{uuid4().hex}",
            "customer": {name: subscription["customer"][name] for name in ("id", "email")},
            "currency": "EUR",
            "payment_method": {"gateway": "manual"},
            "first_cycle": "paid",
        }
        answer = await self.duely.post("/v1/subscriptions", json=signup | changes)
        assert answer.status_code == 201, answer.text
        return signup["id"]

    async def order(self, id):
        return await self.rest.get(f"/orders/{id}")

    async def mark(self, order, status):
        await self.rest.put(f"/orders/{order}", {"status": status})

    async def show(self, id):
        return (await self.duely.get(f"/v1/subscriptions/{id}")).json()

    async def command(self, id, name, **fields):
        answer = await self.duely.post(f"/v1/subscriptions/{id}/{name}", json=fields)
        assert answer.status_code == 200, answer.text
        return answer.json()

    async def held_by(self, customer):
        listed = await self.duely.get("/v1/subscriptions", params={"customer": customer})
        return [await self.show(each["id"]) for each in listed.json()["data"]]

    async def started(self, order, count=1):
        """The subscriptions of that order's customer, once there are so many."""
        customer = (await self.order(order))["customer_id"]

        async def enough():
            held = await self.held_by(customer)
            return len(held) >= count and held

        return await eventually(enough)

    async def until(self, path, has):
        """A row of the shop's, once that is true of it."""

        async def probe():
            row = await self.rest.get(path)
            return (has(row) and row) or await asyncio.sleep(0.5)

        return await eventually(probe)

    async def role_becomes(self, customer, role):
        await self.until(f"/customers/{customer}", lambda account: account["role"] == role)

    async def renewal_order(self, subscription):
        await self.command(subscription["id"], "renew-now", cycle=2)
        path = f"/orders?customer={subscription['customer']['id']}"
        orders = await self.until(path, lambda rows: len(rows) == 2 and rows[0]["date_paid"])
        return orders[0]

    async def money(self, kind, subscription):
        rows = await self.sandbox.get(f"/_{kind}", params={"subscription": subscription})
        return [row["amount"] for row in rows.json()]
