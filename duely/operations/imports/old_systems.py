"""The systems that subscriptions are imported from, where they have an API."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Protocol
from urllib.parse import quote, urlsplit

from duely.billing.errors import InvalidInput, Refused, Unavailable
from duely.gateways.protocol import GatewayError
from duely.gateways.replies import Reply
from duely.gateways.stripe.api import Api
from duely.gateways.stripe.options import StripeOptions
from duely.imports import stripe_billing, woocommerce, woocommerce_handover
from duely.imports.entries import Entry, OldSystem
from duely.imports.woocommerce_methods import Plugins
from duely.operations.imports import stripe_listing, woocommerce_listing
from duely.operations.imports.patient_apis import PatientShop, PatientStripe
from duely.operations.services import Services
from duely.settings import Settings
from duely.shops.errors import ShopHasNoSuch
from duely.shops.woocommerce.api import WooCommerceApi

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Source(Protocol):
    """Every method raises DuelyError if the system cannot be asked."""

    async def count(self) -> int | None: ...

    def entries(self, methods: Plugins, now: datetime) -> AsyncIterator[Entry]: ...

    async def standing(self, id: str) -> OldSystem | None:
        """None if the system does not know this subscription."""

    async def stop(self, id: str) -> OldSystem: ...


class WooCommerceSubscriptions:
    def __init__(self, settings: Settings) -> None:
        self._api, self._lists = WooCommerceApi(settings.shop), PatientShop(settings.shop)
        # A shop's keys, unlike a gateway's, do not say whether it is the real one.
        is_local = urlsplit(settings.shop.url or "").hostname in _THIS_MACHINE
        self._may_stop = settings.mode == "live" or is_local

    async def count(self) -> int:
        return await self._lists.count("/subscriptions")

    def entries(self, methods: Plugins, now: datetime) -> AsyncIterator[Entry]:
        return woocommerce_listing.entries(self._lists, methods, now)

    async def standing(self, id: str) -> OldSystem | None:
        try:
            return woocommerce_handover.standing(await self._api.get(_path("/subscriptions", id)))
        except ShopHasNoSuch:
            return None

    async def stop(self, id: str) -> OldSystem:
        if not self._may_stop:
            raise Refused("test_mode", "A test ledger stops nothing in a shop on another machine")
        body = await self._api.put(_path("/subscriptions", id), woocommerce_handover.STOP)
        return woocommerce_handover.standing(body)

    async def aclose(self) -> None:
        await self._api.close()
        await self._lists.close()


class StripeBilling:
    def __init__(self, settings: Settings) -> None:
        options = StripeOptions.model_validate(settings.gateways["stripe"])
        self._api, self._lists = Api(options), PatientStripe(options)

    async def count(self) -> None:
        return None

    async def entries(self, methods: Plugins, now: datetime) -> AsyncIterator[Entry]:
        try:
            async for entry in stripe_listing.entries(self._lists):
                yield entry
        except GatewayError as error:
            raise Unavailable(f"Stripe's subscriptions could not be read: {error}") from None

    async def standing(self, id: str) -> OldSystem | None:
        reply = await self._api.get(
            _path("/v1/subscriptions", id), expand=stripe_billing.EXPAND_ONE
        )
        return None if reply.status == 404 else self._standing(reply)

    async def stop(self, id: str) -> OldSystem:
        path = _path("/v1/subscriptions", id)
        return self._standing(
            await self._api.post(
                path, None, expand=stripe_billing.EXPAND_ONE, **stripe_billing.STOP
            )
        )

    def _standing(self, reply: Reply) -> OldSystem:
        if not reply.or_try_later().ok:
            raise Unavailable(f"Stripe Billing answered with {reply}")
        return stripe_billing.standing(reply.body)

    async def aclose(self) -> None:
        await self._api.close()
        await self._lists.close()


def _path(collection: str, id: str) -> str:
    return f"{collection}/{quote(id, safe='')}"


def find_source(services: Services, name: str) -> Source | None:
    if name == woocommerce.SOURCE and services.settings.shop.kind == "woocommerce":
        return services.shared(WooCommerceSubscriptions)
    if name == stripe_billing.SOURCE and "stripe" in services.gateways:
        return services.shared(StripeBilling)
    return None


def require_source(services: Services, name: str) -> Source:
    if source := find_source(services, name):
        return source
    needed = "stripe.api_key" if name == stripe_billing.SOURCE else "a woocommerce [shop]"
    raise InvalidInput(f"Importing from {name} needs {needed} in the settings")
