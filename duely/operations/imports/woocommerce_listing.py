"""Reads a WooCommerce shop's subscriptions, with what their list or their export leaves out."""

from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from duely.imports import woocommerce, woocommerce_api, woocommerce_coupons
from duely.imports.entries import Entry, Json
from duely.imports.tax_rates import TaxRate
from duely.imports.woocommerce_gaps import Gaps, InShop
from duely.imports.woocommerce_methods import Plugins
from duely.shops.errors import ShopHasNoSuch
from duely.shops.woocommerce.api import WooCommerceApi

_ORDER_FIELDS = "id,status,total,needs_payment,discount_total,coupon_lines,meta_data"


async def entries(api: WooCommerceApi, methods: Plugins, now: datetime) -> AsyncIterator[Entry]:
    coupons, number = _Coupons(api, {}), 0
    async for body in api.each("/subscriptions"):
        number, orders = number + 1, []
        codes = woocommerce_coupons.discounts_on(body)
        if not woocommerce_api.taken_over_as(body) and (
            (woocommerce.may_renew(body["status"]) and await coupons.any_ends(codes))
            or woocommerce_api.may_have_a_mandate_on_its_orders(body, methods)
        ):
            orders = await _orders_of(api, body)
        yield woocommerce_api.read(number, body, orders, coupons.limits, methods, now)


async def fill_in(api: WooCommerceApi, gaps: Gaps) -> None:
    """Raises ShopError, and keeps what it has learnt by then."""
    if gaps.has_taxes:
        gaps.rates = {
            str(tax["id"]): TaxRate(Decimal(tax["rate"]), tax["compound"])
            async for tax in api.each("/taxes")
        }
    coupons = _Coupons(api, gaps.limits)
    for id, codes in gaps.coupons.items():
        # A coupon that the shop lacks was deleted and so lasts, unless this is another shop.
        if (await coupons.any_ends(codes) or codes - gaps.limits.keys()) and id.isdecimal():
            with suppress(ShopHasNoSuch):
                body = await api.get(f"/subscriptions/{id}")
                gaps.discounted[id] = InShop(body, await _orders_of(api, body))


async def _orders_of(api: WooCommerceApi, body: Json) -> list[Json]:
    try:
        return list(
            await api.get(f"/subscriptions/{body['id']}/orders", {"_fields": _ORDER_FIELDS})
        )
    except ShopHasNoSuch:
        return []


class _Coupons:
    """Asks once for each code in use, since a shop can have issued thousands."""

    def __init__(self, api: WooCommerceApi, limits: dict[str, int]) -> None:
        self._api, self.limits, self._asked = api, limits, set[str]()

    async def any_ends(self, codes: Collection[str]) -> bool:
        for code in sorted(set(codes) - self._asked):
            for coupon in await self._api.get("/coupons", {"code": code}):
                self.limits[code] = woocommerce_coupons.limit_of(coupon)
            self._asked.add(code)
        return any(self.limits.get(code) for code in codes)
