"""WooCommerce's coupons, and the trace that one leaves on an order."""

from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call, Endpoint
from duely.sandbox.shops.woocommerce.orders import Orders
from duely.sandbox.shops.woocommerce.wire import page_of
from duely.sandbox.store import Row
from duely.sandbox.world import World


class Coupons:
    def __init__(self, world: World, orders: Orders) -> None:
        self._coupons, self._orders = world.store.table("woocommerce_coupons"), orders

    def endpoints(self, path: str) -> list[Endpoint]:
        return [
            Endpoint("GET", path, "read", self._list),
            Endpoint("POST", path, "create", self._create),
        ]

    def use(self, order_id: str, code: str, discount: str) -> Row | None:
        """As checkout or a renewal records it, which leaves the lines as they are."""
        if order := self._orders.get(order_id):
            line = {"code": code, "discount": discount}
            order["coupon_lines"] = [*order.get("coupon_lines", ()), line]
            order["discount_total"] = discount
            self._orders.update(order, {})
        return order

    async def _create(self, call: Call) -> Response:
        coupon: Row = {"id": self._orders.next_id(), "discount_type": "fixed_cart", "meta_data": []}
        coupon |= call.body | {"code": call.body["code"].lower()}
        self._coupons.put({"id": coupon["code"], "coupon": coupon})
        return JSONResponse(coupon, 201)

    async def _list(self, call: Call) -> Response:
        code = call.query.get("code", "").lower()
        rows = [each["coupon"] for each in self._coupons.values() if code in ("", each["id"])]
        return page_of(rows, call.query)
