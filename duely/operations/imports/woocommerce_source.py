"""WooCommerce Subscriptions, as a system to move away from."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from urllib.parse import quote, urlsplit

from duely import real_time
from duely.billing.errors import Refused
from duely.imports import woocommerce_handover as handover
from duely.imports.entries import Entry, Json
from duely.imports.old_system import Lock, OldSystem, SwitchedOff
from duely.imports.woocommerce_methods import Plugins
from duely.operations.imports import woocommerce_listing
from duely.operations.imports.patient_apis import PatientShop
from duely.settings import Settings
from duely.shops.errors import ShopDenied, ShopError, ShopHasNoSuch, ShopRefused
from duely.shops.rest import Complaint
from duely.shops.woocommerce.api import WooCommerceApi

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_NO_ROUTE = "rest_no_route"
_READS_AT_ONCE = 8
"""Every renewal asks, and a peak of them must not bring the shop down."""


class _Api(WooCommerceApi):
    """Tells a route that is missing from other failures."""

    def _complaint(self, body: Json) -> Complaint:
        if body["code"] == _NO_ROUTE:
            return Complaint(_NO_ROUTE, "there is no such route")
        return super()._complaint(body)


class WooCommerceSubscriptions:
    def __init__(self, settings: Settings) -> None:
        self._api, self._lists = _Api(settings.shop), PatientShop(settings.shop)
        self._turns = asyncio.Semaphore(_READS_AT_ONCE)
        self._last_failure: ShopError | None = None
        # A shop's keys, unlike a gateway's, do not say whether it is the real one.
        is_local = urlsplit(settings.shop.url or "").hostname in _THIS_MACHINE
        self._may_stop = settings.mode == "live" or is_local

    async def count(self) -> int:
        return await self._lists.count("/subscriptions")

    def entries(self, methods: Plugins, now: datetime) -> AsyncIterator[Entry]:
        return woocommerce_listing.entries(self._lists, methods, now)

    async def standing(self, id: str) -> OldSystem | None:
        failed_before = self._last_failure
        async with self._turns:
            # Charges that queue for a dead shop would hold up their gateway's other renewals.
            if (failure := self._last_failure) and failure is not failed_before:
                raise ShopError(failure.message)
            try:
                async with self._switched_on():
                    return await self._with_orders(await self._api.get(_path(id)))
            except ShopHasNoSuch:
                return None
            except ShopError as error:
                self._last_failure = error
                raise

    async def stop(self, id: str, lock: Lock) -> OldSystem:
        if not self._may_stop:
            raise Refused("test_mode", "A test ledger stops nothing in a shop on another machine")
        try:
            async with self._switched_on():
                return await self._with_orders(await self._lock(_path(id), lock))
        except (ShopDenied, ShopRefused) as error:
            raise Refused(error.code, error.message) from None

    async def _lock(self, path: str, lock: Lock) -> Json:
        api, body = self._api, await self._made_idle(path, lock)
        for order in lock.cancels:
            await api.put(f"/orders/{order}", handover.CANCEL_ORDER)
        if lock.access == "end":
            body = await api.put(path, handover.CANCEL)
        elif lock.access == "restore":
            # It is refused where a product is no longer sold, and then stays locked on hold.
            with suppress(ShopError):
                await api.put(path, handover.REACTIVATE)
            body = await self._made_idle(path, lock)
        return body

    async def _made_idle(self, path: str, lock: Lock) -> Json:
        """Writes only if need be, since each write comes back through the poll."""
        body: Json = await self._api.get(path)
        if not handover.is_locked(body):
            body = await self._api.put(path, handover.lock(body, lock.taker))
        return body

    async def changed_since(self, moment: datetime) -> AsyncIterator[tuple[str, str]]:
        query = {
            "modified_after": f"{moment:%Y-%m-%dT%H:%M:%S}",
            "dates_are_gmt": "true",
            "_fields": handover.CHANGE_FIELDS,
        }
        async with self._switched_on():
            for status in ("any", "trash"):
                async for row in self._api.each("/subscriptions", query | {"status": status}):
                    change = " ".join(map(str, row.values()))
                    for id in filter(None, (row["id"], row.get("resubscribed_from"))):
                        yield str(id), change

    async def _with_orders(self, body: Json) -> OldSystem:
        path, notes = _path(str(body["id"])), []
        orders = await self._api.get(f"{path}/orders", {"_fields": handover.ORDER_FIELDS})
        if body["cancelled_date_gmt"]:
            with suppress(ShopHasNoSuch):
                notes = await self._api.get(f"{path}/notes", {"_fields": "note,date_created_gmt"})
        return handover.standing(body, orders, notes, real_time.now())

    @asynccontextmanager
    async def _switched_on(self) -> AsyncIterator[None]:
        try:
            yield
        except ShopHasNoSuch as missing:
            if missing.shop_code != _NO_ROUTE:
                raise
            try:
                await self._api.count("/orders")
            except ShopHasNoSuch as error:
                # WooCommerce itself is away, which says nothing about Subscriptions.
                raise ShopDenied(error.message) from None
            raise SwitchedOff("WooCommerce Subscriptions") from None

    async def aclose(self) -> None:
        await self._api.close()
        await self._lists.close()


def _path(id: str) -> str:
    return f"/subscriptions/{quote(id, safe='')}"
