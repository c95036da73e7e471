"""WooCommerce's REST API v3."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call, Endpoint, Refusal, StandInShop, Trouble
from duely.sandbox.shops.woocommerce import taxes, wire
from duely.sandbox.shops.woocommerce.coupons import Coupons
from duely.sandbox.shops.woocommerce.orders import (
    ACCOUNT_EMAIL,
    LAST_CUSTOMER,
    PAID,
    Orders,
    awaits_cash,
)
from duely.sandbox.shops.woocommerce.subscriptions import Subscriptions
from duely.sandbox.shops.woocommerce.totals import DECIMALS
from duely.sandbox.shops.woocommerce.wire import error, meta_of, page_of
from duely.sandbox.store import Row
from duely.sandbox.world import World

_API = "/wp-json/wc/v3"
_STATES = dict.fromkeys((*PAID, "refunded"), "paid") | {"on-hold": "awaiting_payment"}


class WooCommerce(StandInShop):
    name = "woocommerce"
    credentials = {
        "consumer_key": wire.KEY,
        "consumer_secret": wire.SECRET,
        "webhook_secret": wire.WEBHOOK_SECRET,
    }

    def __init__(self, world: World) -> None:
        self._orders = Orders(world)
        self.subscriptions = Subscriptions(world, self._orders)
        self.coupons = Coupons(world, self._orders)
        self._keys = wire.Keys()

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("GET", f"{_API}/system_status", "read", self._system_status),
            Endpoint("GET", f"{_API}/customers/{{id}}", "read", self._customer),
            Endpoint("POST", f"{_API}/orders", "create", self._create),
            Endpoint("GET", f"{_API}/orders", "read", self._list),
            Endpoint("GET", f"{_API}/orders/{{id}}", "read", self._read),
            Endpoint("PUT", f"{_API}/orders/{{id}}", "update", self._update),
            Endpoint("DELETE", f"{_API}/orders/{{id}}", "update", self._delete),
            Endpoint("POST", f"{_API}/orders/{{id}}/refunds", "refund", self._refund),
            Endpoint("GET", f"{_API}/orders/{{id}}/refunds", "read", self._refunds),
            Endpoint(
                "DELETE", f"{_API}/orders/{{id}}/refunds/{{refund}}", "refund", self._unrefund
            ),
            *self._orders.settings.endpoints(f"{_API}/settings"),
            *taxes.endpoints(f"{_API}/taxes"),
            *self.coupons.endpoints(f"{_API}/coupons"),
            *self.subscriptions.endpoints(f"{_API}/subscriptions"),
        ]

    def authenticate(self, request: Request) -> None:
        self._keys.authenticate(request)

    def subscription_of(self, call: Call) -> str | None:
        found = iter(self._orders.created_via(call.query.get("created_via", "")))
        order = self._orders.get(call.id) or next(found, call.body)
        return meta_of(order).get("_duely_subscription")

    def trouble(self, trouble: Trouble) -> Refusal:
        return {
            "malformed": error(400, "rest_invalid_json", "Invalid JSON body passed."),
            "unauthorized": wire.denied("Consumer secret is invalid."),
            "rate_limit": error(429, "too_many_requests", "Too many requests."),
            "down": error(503, "maintenance", "Briefly unavailable for scheduled maintenance."),
            "error_500": error(500, "internal_server_error", "There has been a critical error."),
        }[trouble]

    def record(self) -> list[Row]:
        return [
            {
                "id": str(order["id"]),
                "subscription": meta_of(order).get("_duely_subscription"),
                "cycle": int(meta_of(order).get("_duely_cycle", 0)) or None,
                "state": _state(order),
                "total": order["total"],
                "tax": order["total_tax"],
                "currency": order["currency"],
                "transaction_id": order["transaction_id"] or None,
                "refunds": [
                    {"amount": refund["amount"], "through_gateway": refund["refunded_payment"]}
                    for refund in self._orders.refunds(order)
                ],
                "mails": self._orders.mails(order),
                "order": order,
            }
            for order in self._orders.all()
        ]

    def mark_paid(self, id: str, transaction_id: str) -> None:
        self._orders.pay(self._order(id), transaction_id)

    def cancel(self, id: str) -> None:
        self._orders.update(self._order(id), {"status": "cancelled"})

    def refund_by_staff(self, id: str, amount: str, through_gateway: bool) -> None:
        self._orders.refund(self._order(id), {"amount": amount, "api_refund": through_gateway})

    async def _customer(self, call: Call) -> Response:
        if int(call.id) > LAST_CUSTOMER:
            raise error(404, "woocommerce_rest_invalid_id", "Invalid resource ID.")
        return JSONResponse({"email": ACCOUNT_EMAIL, "billing": {"email": ""}})

    async def _system_status(self, call: Call) -> Response:
        settings = {"HPOS_enabled": True, "number_of_decimals": DECIMALS, "currency": "USD"}
        return JSONResponse({"environment": {"version": "11.0.1"}, "settings": settings})

    async def _create(self, call: Call) -> Response:
        order = self._orders.begin(call.body)
        order["payment_url"] = f"{call.request.base_url}checkout/order-pay/{order['id']}"
        await call.midway()
        self._orders.update(order, call.body, creating=True)
        return JSONResponse(order, 201)

    async def _list(self, call: Call) -> Response:
        via = call.query.get("created_via")
        return page_of(self._orders.created_via(via) if via else self._orders.all(), call.query)

    async def _read(self, call: Call) -> Response:
        return JSONResponse(self._order(call.id))

    async def _update(self, call: Call) -> Response:
        order = self._order(call.id, missing=400)
        self._orders.update(order, call.body)
        return JSONResponse(order)

    async def _delete(self, call: Call) -> Response:
        order = self._order(call.id)
        remove = self._orders.delete if call.query.get("force") == "true" else self._orders.trash
        remove(order)
        return JSONResponse(order)

    async def _refund(self, call: Call) -> Response:
        return JSONResponse(self._orders.refund(self._order(call.id), call.body), 201)

    async def _unrefund(self, call: Call) -> Response:
        self._orders.delete_refund(self._order(call.id), call.request.path_params["refund"])
        return JSONResponse({})

    async def _refunds(self, call: Call) -> Response:
        return page_of(self._orders.refunds(self._order(call.id)), call.query)

    def _order(self, id: str, missing: int = 404) -> Row:
        if order := self._orders.get(id):
            return order
        raise error(missing, "woocommerce_rest_shop_order_invalid_id", "Invalid ID.")


def _state(order: Row) -> str:
    status: str = "on-hold" if awaits_cash(order) else order["status"]
    return _STATES.get(status, status)
