"""Orders in Magento 2. An offline invoice makes one paid, and a credit memo is a refund."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

from duely.settings.shop import ShopSettings
from duely.shops.errors import ShopDenied, ShopHasNoSuch, ShopRefused
from duely.shops.magento import bodies, credit_memos
from duely.shops.magento.api import Filter, MagentoApi, figure
from duely.shops.magento.catalogue import items_of
from duely.shops.magento.currency import currencies_of
from duely.shops.magento.permissions import require_permissions
from duely.shops.magento.reservations import unreserved_stock
from duely.shops.protocol import Order, ShopOrder, ShopRefund, Sighting, State
from duely.shops.rest import Json


class Magento:
    def __init__(self, settings: ShopSettings) -> None:
        self._settings = settings
        self._api = MagentoApi(settings)
        self._all_views = MagentoApi(settings, "all")
        self._in_store: Filter = ("store_id", "eq", settings.store_id)

    async def find(self, order: Order) -> ShopOrder | None:
        numbered: Filter = ("increment_id", "eq", order.reference)
        async for raw in self._api.search("/orders", numbered, self._in_store):
            return await self._held(order, raw)
        return None

    async def read(self, order: Order, id: str) -> ShopOrder | None:
        try:
            raw = await self._api.get(f"/orders/{id}")
        except ShopHasNoSuch:
            return None
        return await self._held(order, raw) if raw["increment_id"] == order.reference else None

    async def create(self, order: Order) -> ShopOrder:
        currencies = await currencies_of(self._api, self._all_views)
        currencies.require(order.bill.currency)
        items, account = await items_of(self._api, order), await self._account(order)
        body = bodies.new_order(order, items, currencies, account, self._settings)
        try:
            return await self._held(order, await self._api.put("/orders/create", body))
        except ShopRefused:
            if first := await self.find(order):
                return first
            raise

    async def move(self, order: Order, held: ShopOrder) -> ShopOrder:
        id = held.sighting.id
        if held.state != "awaiting_payment":
            return replace(held, advice=_advice(order, held))
        if order.state == "paid":
            paid = f"Paid: {order.gateway} {order.transaction_id or ''}".strip()
            invoice = {"capture": False, "notify": False, "comment": bodies.comment(paid)}
            await self._api.post(f"/order/{id}/invoice", invoice)
        elif not await self._api.post(f"/orders/{id}/cancel", {}):
            raise ShopRefused(f"Magento would not cancel an order that is {held.raw['status']}")
        return await self._held(order, await self._api.get(f"/orders/{id}"))

    async def cancel_leftovers(self, order: Order) -> None:
        """No payment makes an order of its own here."""

    async def record_refund(
        self, order: Order, held: ShopOrder, amount: Decimal, reference: str
    ) -> None:
        id = held.sighting.id
        # Read again, since `held` is older than the other refunds of this turn.
        memo = credit_memos.new_memo(await self._api.get(f"/orders/{id}"), amount, reference)
        await self._api.post(f"/order/{id}/refund", memo)

    async def has_mailed(self, held: ShopOrder, about: str) -> bool:
        return False

    async def changed_since(self, moment: datetime) -> AsyncIterator[Sighting]:
        changed: Filter = ("updated_at", "gteq", f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}")
        async for raw in self._api.search("/orders", changed, self._in_store):
            yield _sighting(raw)

    async def roll_call(self, ids: Sequence[str]) -> list[Sighting]:
        """Magento deletes neither an order nor a credit memo."""
        return []

    async def check(self) -> str:
        await require_permissions(self._api, self._settings)
        code, id = self._settings.store_code, self._settings.store_id
        views = await self._api.get("/store/storeViews")
        view = next((each for each in views if (each["code"], int(each["id"])) == (code, id)), None)
        if view is None:
            raise ShopDenied(f"Magento has no store view with the code {code} and the ID {id}")
        currency = (await currencies_of(self._api, self._all_views)).base
        found = f"Magento, store view {code}, which takes orders in {currency} only"
        return ". ".join(filter(None, (found, await unreserved_stock(self._api, view))))

    async def aclose(self) -> None:
        await self._api.close()
        await self._all_views.close()

    async def _account(self, order: Order) -> Json | None:
        """Asked first, because an unknown customer would break the order's foreign key."""
        if self._settings.link_customers and order.shop_customer:
            with suppress(ShopHasNoSuch):
                account = dict(await self._api.get(f"/customers/{order.shop_customer}"))
                return account if order.may_go_to(self._settings, account["email"]) else None
        return None

    async def _held(self, order: Order, raw: Json) -> ShopOrder:
        state, refunds = _state(raw), await self._refunds(raw)
        is_credited = refunds and not credit_memos.left_to_refund(raw)
        if order.state == "cancelled" and is_credited and refunds[-1].reference is None:
            # A credit memo is the only way for staff to cancel an order that has its invoice.
            state, refunds = "cancelled", refunds[:-1]
        return ShopOrder(
            sighting=_sighting(raw),
            number=raw["increment_id"],
            state=state,
            total=figure(raw, "grand_total"),
            refunds=refunds,
            raw=raw,
        )

    async def _refunds(self, raw: Json) -> tuple[ShopRefund, ...]:
        if not figure(raw, "total_refunded"):
            return ()
        memos = self._api.search("/creditmemos", ("order_id", "eq", raw["entity_id"]))
        return credit_memos.refunds_in([memo async for memo in memos])


def _advice(order: Order, held: ShopOrder) -> str:
    if held.state == "cancelled":
        return (
            "Magento cannot reopen a cancelled order. Place it again there by hand, or waive or "
            "refund the cycle, and dismiss this alert"
        )
    if order.state == "cancelled":
        return "Magento cannot cancel an invoiced order. Give all of it a credit memo there"
    return (
        "Magento cannot take an invoice back. If the order has yet to ship, put it on hold there. "
        "This alert clears when the cycle is paid"
    )


def _state(raw: Json) -> State:
    if raw["state"] == "canceled":
        return "cancelled"
    # An order that is shipped before it is invoiced is "processing" too.
    in_full = figure(raw, "total_paid") >= figure(raw, "grand_total")
    return "paid" if in_full and raw["state"] != "new" else "awaiting_payment"


def _sighting(raw: Json) -> Sighting:
    figures = (f"{figure(raw, name):.4f}" for name in ("grand_total", "total_refunded"))
    return Sighting(str(raw["entity_id"]), " ".join((_state(raw), *figures)))
