"""The stand-in must keep the habits that make a real WooCommerce hard to write to."""

import asyncio

import pytest

from duely.shops.errors import ShopRefused
from duely.shops.woocommerce.api import WooCommerceApi
from tests.support.servers import eventually

ORDER = {
    "billing": {"country": "US", "state": "CA", "email": "mira@example.com"},
    "line_items": [{"product_id": 1012, "quantity": 2, "subtotal": "35.00", "total": "33.33"}],
    "shipping_lines": [{"method_id": "flat_rate", "total": "4.99"}],
}


@pytest.fixture
async def api(woocommerce):
    async with WooCommerceApi(woocommerce.settings.shop.model_copy(update={"timeout": 60})) as api:
        yield api


async def test_it_doubles_a_repeat_recalculates_tax_and_ignores_unknown_filters(api):
    body = ORDER | {"total": "41.39", "transaction_id": "pi_1", "created_via": "twice"}

    assert [(await api.post("/orders", body))["total"] for _ in range(2)] == ["41.48"] * 2
    assert await api.count("/orders", {"created_via": "twice"}) == 2
    assert await api.count("/orders", {"transaction_id": "none"}) == await api.count("/orders")


async def test_set_paid_does_nothing_on_hold_and_a_refund_calls_the_gateway_by_default(api):
    path = f"/orders/{(await api.post('/orders', ORDER | {'status': 'on-hold'}))['id']}"

    assert (await api.put(path, {"set_paid": True}))["status"] == "on-hold"
    assert (await api.post(f"{path}/refunds", {"amount": "5.00"}))["refunded_payment"]
    with pytest.raises(ShopRefused, match="HTTP 500: Invalid refund amount"):
        await api.post(f"{path}/refunds", {"amount": "99.00"})


async def test_an_order_is_visible_before_it_is_finished(woocommerce, api):
    await woocommerce.sandbox.post("/_shop/faults", fault="hang", midway=True)
    creating = asyncio.create_task(api.post("/orders", ORDER | {"created_via": "slow"}))

    (early,) = await eventually(lambda: api.get("/orders", {"created_via": "slow"}))
    await woocommerce.sandbox.post("/_shop/end_hangs")

    assert (early["status"], early["total"]) == ("pending", "0.00")
    assert (await creating)["total"] == "41.48"


async def test_plain_http_refuses_the_key_pair(woocommerce):
    pair = ("ck_sandbox", "cs_sandbox")

    reply = await woocommerce.sandbox.http.get("/wp-json/wc/v3/orders", auth=pair)

    assert (reply.status_code, reply.json()["code"]) == (401, "woocommerce_rest_cannot_view")
