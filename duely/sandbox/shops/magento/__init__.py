"""Magento 2's REST API V1, as 2.4.7 was seen to answer."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from duely.sandbox.config import Strict
from duely.sandbox.control_routes import Action, routes_for
from duely.sandbox.shops.door import Call, Endpoint, Refusal, ShopCallKind, StandInShop, Trouble
from duely.sandbox.shops.magento.inventory import Inventory
from duely.sandbox.shops.magento.orders import CRASH, LAST_CUSTOMER, Orders
from duely.sandbox.shops.magento.wire import as_text, error, exact, no_such
from duely.sandbox.shops.oauth import is_signed, oauth_parameters
from duely.sandbox.store import Row
from duely.sandbox.world import World

Handler = Callable[[Call], Awaitable[Response]]

_OURS = re.compile(r"subscription (\S+), (?:cycle (\d+))?")
_VIEWS = {"admin": "EUR", "default": "EUR", "us": "USD", "uk": "GBP"}
"""With their base currencies. Each has its own website, and its place here is the ID of both."""
_RATES = {"EUR": {"EUR": 1, "USD": 1.25}}


class _Integration(Strict):
    denied: list[str] = []


class Magento(StandInShop):
    name = "magento"
    credentials = {
        "consumer_key": "sandbox-consumer",
        "consumer_secret": "sandbox-consumer-secret",
        "access_token": "sandbox-token",
        "access_token_secret": "sandbox-token-secret",
        "default_country": "US",
    }

    def __init__(self, world: World) -> None:
        self._world = world
        self._inventory = Inventory(world)
        self._orders = Orders(world, self._inventory)
        self._denied: list[str] = []

    def endpoints(self) -> list[Endpoint]:
        orders, stock = self._orders, self._inventory
        invoice = _answering(lambda call: orders.invoice(call.id))
        ship = _answering(lambda call: orders.ship(call.id))
        cancel = _answering(lambda call: orders.cancel(call.id))
        refund = _answering(lambda call: orders.refund(call.id, call.body))
        salable = "/inventory/get-product-salable-quantity/{sku}/1"
        sources = "/inventory/get-sources-assigned-to-stock-ordered-by-priority/1"
        resolver = "/inventory/stock-resolver/website/{code}"
        routes: list[tuple[str, str, ShopCallKind, str, Handler]] = [
            ("GET", "/directory/currency", "read", "anonymous", _answering(_currency)),
            ("GET", "/store/storeViews", "read", "Backend::store", _answering(_views)),
            ("GET", "/store/websites", "read", "Backend::store", _answering(_views)),
            ("GET", "/customers/{id}", "read", "Customer::customer", _answering(_customer)),
            ("PUT", "/orders/create", "create", "Sales::create", orders.create),
            ("GET", "/orders", "read", "Sales::actions_view", orders.search),
            ("GET", "/orders/{id}", "read", "Sales::actions_view", orders.read),
            ("POST", "/orders/{id}/cancel", "update", "Sales::cancel", cancel),
            ("POST", "/order/{id}/invoice", "update", "Sales::invoice", invoice),
            ("POST", "/order/{id}/ship", "update", "Sales::ship", ship),
            ("POST", "/order/{id}/refund", "refund", "Sales::creditmemo", refund),
            ("GET", "/creditmemos", "read", "Sales::sales_creditmemo", orders.search_memos),
            ("GET", "/products", "read", "Catalog::products", stock.products),
            ("POST", "/products", "update", "Catalog::products", stock.add_product),
            ("GET", "/stockItems/{sku}", "read", "Catalog::catalog_inventory", stock.stock_item),
            ("GET", "/inventory/source-items", "read", "InventoryApi::source", stock.source_items),
            ("GET", sources, "read", "InventoryApi::source", stock.sources),
            ("GET", resolver, "read", "InventorySalesApi::stock", stock.stock),
            ("GET", salable, "read", "InventorySalesApi::stock", stock.salable),
        ]
        return [
            Endpoint(
                method, f"/rest/{{store}}/V1{path}", kind, partial(self._permit, needs, handle)
            )
            for method, path, kind, needs, handle in routes
        ]

    def control_routes(self) -> list[Route]:
        orders, stock = self._orders.rows, self._inventory
        actions: list[Action] = [
            ("POST", "/_shop/magento/integration", _Integration, self._deny),
            ("POST", "/_shop/magento/cron", Strict, lambda _: stock.compensate(orders.values())),
        ]
        return routes_for(self._world, actions)

    def authenticate(self, request: Request) -> None:
        given, ours = oauth_parameters(request), self.credentials
        who = (given.get(f"oauth_{name}") for name in ("consumer_key", "token", "signature_method"))
        if list(who) != [ours["consumer_key"], ours["access_token"], "HMAC-SHA256"]:
            raise error(401, "A consumer having the specified key does not exist")
        if not is_signed(request, f"{ours['consumer_secret']}&{ours['access_token_secret']}"):
            raise error(401, "The signature is invalid. Verify and try again.")

    def subscription_of(self, call: Call) -> str | None:
        found = iter(self._orders.by_number.find(call.query.values()))
        order = self._orders.rows.get(call.id) or next(found, call.body.get("entity", {}))
        return _whose(order)[0]

    def trouble(self, trouble: Trouble) -> Refusal:
        return {
            "malformed": error(400, "Decoding error."),
            "unauthorized": _not_authorized("Magento_Sales::actions_view"),
            "rate_limit": error(429, "Too many requests."),
            "down": error(503, "Service temporarily unavailable."),
            "error_500": error(500, CRASH),
        }[trouble]

    def record(self) -> list[Row]:
        return [self._recorded(order) for order in self._orders.rows.values()]

    def mark_paid(self, id: str, transaction_id: str) -> None:
        self._orders.invoice(id)

    def cancel(self, id: str) -> None:
        self._orders.cancel(id)

    def refund_by_staff(self, id: str, amount: str, through_gateway: bool) -> None:
        self._orders.refund_an_amount(id, amount)

    def _recorded(self, order: Row) -> Row:
        is_paid = "total_paid" in order
        unpaid = "cancelled" if order["state"] == "canceled" else "awaiting_payment"
        return {
            "id": order["id"],
            "subscription": _whose(order)[0],
            "cycle": _whose(order)[1],
            "state": "paid" if is_paid else unpaid,
            "total": as_text(exact(order, "total_paid" if is_paid else "grand_total")),
            "tax": as_text(exact(order, "tax_amount")),
            "currency": order.get("order_currency_code"),
            "transaction_id": order["payment"].get("last_trans_id"),
            "refunds": [
                {"amount": as_text(exact(memo, "grand_total")), "through_gateway": False}
                for memo in self._orders.memos.values()
                if memo["order_id"] == order["entity_id"]
            ],
            "mails": [],
            # The customer's Reorder link crashes on an item that came without this.
            "can_reorder": all("product_option" in item for item in order["items"]),
            "order": order,
        }

    def _deny(self, integration: _Integration) -> None:
        self._denied = integration.denied

    async def _permit(self, needs: str, handle: Handler, call: Call) -> Response:
        if (permission := f"Magento_{needs}") in self._denied:
            raise _not_authorized(permission)
        return await handle(call)


def _answering(answer: Callable[[Call], Any]) -> Handler:
    async def handle(call: Call) -> Response:
        return JSONResponse(answer(call))

    return handle


def _currency(call: Call) -> Row:
    base = _VIEWS.get(call.request.path_params["store"], _VIEWS["admin"])
    rates = _RATES.get(base, {base: 1}).items()
    return {
        "base_currency_code": base,
        "exchange_rates": [{"currency_to": to, "rate": rate} for to, rate in rates],
    }


def _views(call: Call) -> list[Row]:
    return [{"id": id, "code": code, "website_id": id} for id, code in enumerate(_VIEWS)]


def _customer(call: Call) -> Row:
    if not 0 < int(call.id) <= LAST_CUSTOMER:
        raise no_such(call.id)
    return {"id": int(call.id), "group_id": 1, "email": "mira@example.com"}


def _not_authorized(permission: str) -> Refusal:
    message = "The consumer isn't authorized to access %resources."
    return error(401, message, {"resources": permission})


def _whose(order: Row) -> tuple[str | None, int | None]:
    comments = " ".join(entry["comment"] for entry in order.get("status_histories", ()))
    found = _OURS.search(comments)
    return (found[1], int(found[2] or 0) or None) if found else (None, None)
