"""The subscriptions of WooCommerce Subscriptions."""

from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call, Endpoint
from duely.sandbox.shops.woocommerce import wire
from duely.sandbox.shops.woocommerce.orders import Orders
from duely.sandbox.shops.woocommerce.wire import error, meta_of, page_of
from duely.sandbox.store import Row
from duely.sandbox.world import World


class Subscriptions:
    def __init__(self, world: World, orders: Orders) -> None:
        self._subscriptions, self._orders = world.store.table("woocommerce_subscriptions"), orders

    def endpoints(self, path: str) -> list[Endpoint]:
        return [
            Endpoint("GET", path, "read", self._list_subscriptions),
            Endpoint("GET", f"{path}/{{id}}", "read", self._read_subscription),
            Endpoint("GET", f"{path}/{{id}}/orders", "read", self._related_orders),
            Endpoint("PUT", f"{path}/{{id}}", "update", self._update_subscription),
        ]

    def seed(self, subscription: Row) -> Row:
        """Takes any part of the API's shape, and fills in the rest."""
        dates = ("trial_end", "next_payment", "last_payment", "cancelled", "end")
        full: Row = {"id": self._orders.next_id(), "parent_id": 0, "status": "active"}
        full |= {"currency": "USD", "customer_id": 0, "created_via": "", "payment_method": ""}
        full |= {"billing_period": "month", "billing_interval": "1", "suspension_count": 0}
        full |= {"requires_manual_renewal": False, "billing": {}, "shipping": {}}
        full |= {name: [] for name in ("line_items", "shipping_lines", "fee_lines", "meta_data")}
        full |= {f"{name}_date_gmt": "" for name in dates}
        full |= dict.fromkeys(
            ("start_date_gmt", "date_created_gmt", "date_modified_gmt"), wire.now()
        )
        full |= subscription
        self._subscriptions.put({"id": str(full["id"]), "subscription": full})
        return full

    async def _list_subscriptions(self, call: Call) -> Response:
        rows = (stored["subscription"] for stored in self._subscriptions.values())
        return page_of(sorted(rows, key=lambda row: row["id"]), call.query)

    async def _read_subscription(self, call: Call) -> Response:
        return JSONResponse(self._subscription(call.id, missing=404))

    async def _related_orders(self, call: Call) -> Response:
        """Its first order and its renewals, all on one page."""
        parent = self._orders.get(self._subscription(call.id, missing=404)["parent_id"])
        renewals = [
            order
            for order in self._orders.all()
            if meta_of(order).get("_subscription_renewal") == call.id
        ]
        return JSONResponse([parent, *reversed(renewals)] if parent else renewals[::-1])

    async def _update_subscription(self, call: Call) -> Response:
        subscription = self._subscription(call.id, missing=400) | call.body
        if subscription["status"] == "cancelled":
            subscription |= {"next_payment_date_gmt": "", "cancelled_date_gmt": wire.now()}
        return JSONResponse(self.seed(subscription | {"date_modified_gmt": wire.now()}))

    def _subscription(self, id: str, missing: int) -> Row:
        if stored := self._subscriptions.get(id):
            return dict(stored["subscription"])
        raise error(missing, "woocommerce_rest_shop_subscription_invalid_id", "Invalid ID.")
