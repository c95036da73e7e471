"""The few settings of the sandbox's WooCommerce that change what it does with an order."""

from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call, Endpoint
from duely.sandbox.shops.woocommerce.wire import error
from duely.sandbox.world import World

INCLUSIVE = "tax/woocommerce_prices_include_tax"
ROUND_IN_TOTAL = "tax/woocommerce_tax_round_at_subtotal"
MAILS = {
    "processing": "email_customer_processing_order/enabled",
    "completed": "email_customer_completed_order/enabled",
    "on-hold": "email_customer_on_hold_order/enabled",
    "failed": "email_customer_failed_order/enabled",
    "refund": "email_customer_refunded_order/enabled",
}
_DEFAULTS = {INCLUSIVE: "no", ROUND_IN_TOTAL: "no"} | dict.fromkeys(MAILS.values(), "yes")


class Settings:
    def __init__(self, world: World) -> None:
        self._changed = world.store.table("woocommerce_settings")

    def endpoints(self, path: str) -> list[Endpoint]:
        return [
            Endpoint("GET", f"{path}/{{name:path}}", "read", self._serve),
            Endpoint("PUT", f"{path}/{{name:path}}", "update", self._serve),
        ]

    def is_on(self, name: str) -> bool:
        return bool(self._changed.get(name, {}).get("value", _DEFAULTS[name]) == "yes")

    async def _serve(self, call: Call) -> Response:
        name = call.request.path_params["name"]
        if name not in _DEFAULTS:
            raise error(404, "rest_setting_setting_invalid", "Invalid setting.")
        if "value" in call.body:
            self._changed.put({"id": name, "value": call.body["value"]})
        return JSONResponse(
            {"id": name.split("/")[1], "value": "yes" if self.is_on(name) else "no"}
        )
