"""The routes by which tests read the shops' record and play their staff and bad luck."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated

from pydantic import Field
from starlette.routing import Route

from duely.sandbox.config import Strict
from duely.sandbox.control_routes import Action, Missing, Whose, fault_actions, routes_for
from duely.sandbox.faults import Faults
from duely.sandbox.shops.door import Refusal, ShopFault, StandInShop
from duely.sandbox.shops.woocommerce import WooCommerce
from duely.sandbox.shops.woocommerce.subscriptions import Click
from duely.sandbox.store import Row
from duely.sandbox.world import World


class _Order(Strict):
    subscription: str
    cycle: int | None = None
    """By default the latest order."""


class _Payment(_Order):
    transaction_id: str = ""


class _Refund(_Order):
    amount: Annotated[Decimal, Field(gt=0)]
    through_gateway: bool = False


class _CouponUse(Strict):
    order: int
    code: str
    discount: Decimal


class _Subscriptions(Strict):
    subscriptions: list[Row]


class _Click(Strict):
    id: int
    button: Click


class _Renewal(Strict):
    id: int
    order: Row = {}
    """Any part of the API's shape, such as its `status`."""


class _Switch(Strict):
    on: bool


class ShopControl:
    def __init__(
        self, world: World, faults: Faults, woocommerce: WooCommerce, shops: Sequence[StandInShop]
    ) -> None:
        self._world = world
        self._faults = faults
        self._woocommerce = woocommerce
        self._shops = {shop.name: shop for shop in shops}

    def routes(self) -> list[Route]:
        faults, subscriptions = self._faults, self._woocommerce.subscriptions
        actions: list[Action] = [
            ("GET", "/_shop/orders", Whose, lambda whose: self._record(whose.subscription)),
            *fault_actions("/_shop/", faults, ShopFault, faults.add),
            ("POST", "/_shop/mark_paid", _Payment, self._mark_paid),
            ("POST", "/_shop/cancel", _Order, self._cancel),
            ("POST", "/_shop/refund", _Refund, self._refund),
            ("POST", "/_shop/subscriptions", _Subscriptions, self._seed),
            ("POST", "/_shop/use_coupon", _CouponUse, self._use_coupon),
            ("GET", "/_shop/subscriptions", Strict, lambda _: subscriptions.record()),
            ("POST", "/_shop/subscriptions/click", _Click, self._click),
            ("POST", "/_shop/subscriptions/renew", _Renewal, self._renew),
            (
                "POST",
                "/_shop/subscriptions/plugin",
                _Switch,
                lambda s: subscriptions.switch(on=s.on),
            ),
        ]
        return routes_for(self._world, actions)

    def _record(self, subscription: str | None) -> list[Row]:
        return [
            {"shop": name} | row
            for name, shop in self._shops.items()
            for row in shop.record()
            if subscription in (None, row["subscription"])
        ]

    def _find(self, order: _Order) -> tuple[StandInShop, str]:
        for row in reversed(self._record(order.subscription)):
            if order.cycle in (None, row["cycle"]):
                return self._shops[row["shop"]], row["id"]
        raise Missing(f"no shop has an order for that cycle of {order.subscription}")

    def _mark_paid(self, order: _Payment) -> None:
        shop, id = self._find(order)
        shop.mark_paid(id, order.transaction_id)

    def _cancel(self, order: _Order) -> None:
        shop, id = self._find(order)
        shop.cancel(id)

    def _refund(self, order: _Refund) -> None:
        shop, id = self._find(order)
        try:
            shop.refund_by_staff(id, str(order.amount), order.through_gateway)
        except Refusal:
            raise Missing("that much is not left to refund") from None

    def _use_coupon(self, use: _CouponUse) -> None:
        if not self._woocommerce.coupons.use(str(use.order), use.code, str(use.discount)):
            raise Missing(f"WooCommerce has no order {use.order}")

    def _seed(self, seed: _Subscriptions) -> list[Row]:
        return [self._woocommerce.subscriptions.seed(row) for row in seed.subscriptions]

    def _click(self, click: _Click) -> None:
        try:
            self._woocommerce.subscriptions.click(str(click.id), click.button)
        except Refusal:
            raise Missing(f"there is no subscription {click.id} to {click.button}") from None

    def _renew(self, renewal: _Renewal) -> Row:
        try:
            return self._woocommerce.subscriptions.renew(str(renewal.id), renewal.order)
        except Refusal:
            raise Missing(f"there is no subscription {renewal.id} to renew") from None
