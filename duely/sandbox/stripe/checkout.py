"""Checkout Sessions."""

import time

from duely.sandbox.bank import new_id
from duely.sandbox.cards import Card
from duely.sandbox.stand_in import Call, Reply
from duely.sandbox.store import Row
from duely.sandbox.stripe import cards, wire
from duely.sandbox.stripe.intents import Intents
from duely.sandbox.world import World

_SHORTEST_LIFE, _LONGEST_LIFE = 30 * 60, 24 * 60 * 60


class Checkout:
    def __init__(self, world: World, intents: Intents) -> None:
        self._world = world
        self._pages = world.pages
        self._intents = intents

    def create(self, call: Call) -> Reply:
        params = wire.accept(
            call,
            "mode success_url",
            "cancel_url client_reference_id currency customer expires_at line_items locale "
            "metadata payment_intent_data setup_intent_data adaptive_pricing "
            "allowed_payment_method_types",
        )
        now = int(time.time())
        expires_at = wire.integer(params.get("expires_at", now + _LONGEST_LIFE), "expires_at")
        if not _SHORTEST_LIFE <= expires_at - now <= _LONGEST_LIFE:
            message = "expires_at must be from 30 minutes to 24 hours away."
            raise wire.invalid("parameter_invalid_integer", "expires_at", message)
        amount, currency, description = _purchase(params)
        page = self._pages.open(
            new_id("cs_test_"),
            gateway=wire.NAME,
            base_url=str(call.request.base_url),
            subscription=params.get("metadata", {}).get("duely_subscription"),
            amount=wire.UNITS.major(amount, currency),
            currency=currency,
            description=description,
            return_url=params["success_url"],
            cancel_url=params.get("cancel_url"),
            expires_at=expires_at,
            params=params,
        )
        return Reply(self._session(page))

    def retrieve(self, call: Call) -> Reply:
        return Reply(self._session(self._page(call), wire.expansions(call)))

    def expire(self, call: Call) -> Reply:
        page = self._page(call)
        if page["status"] != "open":
            return wire.error(400, None, "Only an open Checkout Session can be expired.")
        self._pages.table.change(page, status="expired")
        self._announce("expired", page)
        return Reply(self._session(page, wire.expansions(call)))

    def tried(self, page: Row, card: Card) -> None:
        token = new_id("pm_")
        params = page["params"]
        for_later = params.get("payment_intent_data", {}).get("setup_future_usage")
        if params["mode"] == "payment":
            self._intents.charge(self._intent_of(page), token, card, key=None)
        if page["status"] == "complete":
            if params.get("customer") and (params["mode"] == "setup" or for_later):
                self._world.bank.save_card(wire.NAME, token, card)
            method = cards.payment_method(token, card, params.get("customer"))
            self._pages.table.change(page, method=method)
            self._announce("completed", page)

    def settled(self, intent: Row) -> None:
        if page := self._pages.get(intent.get("checkout_session", "")):
            paid = intent["status"] == "succeeded"
            self._announce("async_payment_succeeded" if paid else "async_payment_failed", page)

    def _intent_of(self, page: Row) -> Row:
        """A session has no PaymentIntent until the customer first tries to pay."""
        if "intent" not in page:
            params = page["params"]
            amount, currency, _ = _purchase(params)
            shared = {"currency": currency, "customer": params.get("customer")}
            intent = self._intents.add(amount, params.get("payment_intent_data", {}) | shared)
            self._intents.table.change(intent, checkout_session=page["id"])
            self._pages.table.change(page, intent=intent["id"])
        return self._intents.table[page["intent"]]

    def _page(self, call: Call) -> Row:
        return wire.found(self._pages.get(call.id), "checkout.session")

    def _announce(self, event: str, page: Row) -> None:
        wire.announce(self._world, f"checkout.session.{event}", self._session(page))

    def _session(self, page: Row, expand: set[str] | None = None) -> Row:
        params = page["params"]
        intent = self._intents.table.get(page.get("intent", ""))
        paid = "paid" if intent and intent["status"] == "succeeded" else "unpaid"
        setup_id = page["id"].replace("cs_test_", "seti_") if params["mode"] == "setup" else None
        session = {
            "id": page["id"],
            "object": "checkout.session",
            "livemode": False,
            "mode": params["mode"],
            "status": page["status"],
            "payment_status": "no_payment_required" if setup_id else paid,
            "url": page["url"] if page["status"] == "open" else None,
            "customer": params.get("customer"),
            "client_reference_id": params.get("client_reference_id"),
            "metadata": params.get("metadata", {}),
            "expires_at": page["expires_at"],
            "payment_intent": page.get("intent"),
            "setup_intent": setup_id,
        }
        if intent and expand and "payment_intent.latest_charge" in expand:
            session["payment_intent"] = self._intents.with_charge(intent)
        if setup_id and expand and "setup_intent.payment_method" in expand:
            session["setup_intent"] = {
                "id": setup_id,
                "object": "setup_intent",
                "status": "succeeded" if "method" in page else "requires_payment_method",
                "payment_method": page.get("method"),
                "mandate": None,
            }
        return session


def _purchase(params: Row) -> tuple[int, str, str]:
    """The amount, the currency and what it is for."""
    try:
        if params["mode"] == "setup":
            return 0, params["currency"], params.get("setup_intent_data", {}).get("description", "")
        line = params["line_items"]["0"]
        price = line["price_data"]
        total = wire.integer(price["unit_amount"], "unit_amount")
        total *= wire.integer(line["quantity"], "quantity")
        name = price["product_data"]["name"]
        return wire.chargeable(total, price["currency"]), price["currency"], name
    except KeyError as missing:
        param = missing.args[0]
        raise wire.invalid("parameter_missing", param, f"Missing param: {param}.") from None
