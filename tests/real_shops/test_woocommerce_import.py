"""Reads a subscription out of a real shop, in which it makes a product, a coupon and an order."""

import os
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import pytest

from duely.operations.imports import woocommerce_listing
from duely.settings.shop import ShopSettings
from duely.shops.woocommerce.api import WooCommerceApi
from tests.imports.exports import bill_of

URL, KEY, SECRET = (os.environ.get(f"TEST_WOOCOMMERCE_{name}") for name in ("URL", "KEY", "SECRET"))

pytestmark = pytest.mark.skipif(
    not (URL and KEY and SECRET), reason="TEST_WOOCOMMERCE_URL or a key is unset"
)


async def test_a_subscription_keeps_its_total_options_and_what_is_left_of_its_coupon():
    code, now = uuid4().hex, datetime.now(UTC)
    settings = ShopSettings(kind="woocommerce", url=URL, consumer_key=KEY, consumer_secret=SECRET)
    async with WooCommerceApi(settings) as api:
        price = [{"key": "_subscription_price", "value": "10"}]
        coffee = {"name": "Coffee", "type": "subscription", "regular_price": "10"}
        product = await api.post("/products", coffee | {"meta_data": price})
        limit = [{"key": "_wcs_number_payments", "value": "3"}]
        coupon = {"code": code, "discount_type": "recurring_percent", "amount": "10"}
        await api.post("/coupons", coupon | {"meta_data": limit})
        grind = [{"key": "Grind", "value": "Espresso & Moka"}]
        sale = {
            "billing": {"email": "zoe@example.com", "country": "DE"},
            "payment_method": "cheque",
            "line_items": [{"product_id": product["id"], "quantity": 1, "meta_data": grind}],
        }
        first = await api.post("/orders", sale | {"set_paid": True})
        customer = await api.post("/customers", {"email": f"{code}@example.com", "password": code})
        schedule = {"billing_period": "month", "billing_interval": 1, "status": "active"}
        schedule["next_payment_date"] = f"{now + timedelta(days=9):%Y-%m-%d %H:%M:%S}"
        links = {"parent_id": first["id"], "customer_id": customer["id"]}
        made = await api.post("/subscriptions", sale | schedule | links)
        # An order takes a recurring coupon only once it has its subscription.
        await api.put(f"/orders/{first['id']}", {"coupon_lines": [{"code": code}]})
        made = await api.put(f"/subscriptions/{made['id']}", {"coupon_lines": [{"code": code}]})
        entries = [entry async for entry in woocommerce_listing.entries(api, {}, now)]

    [record] = [entry.record for entry in entries if entry.id == f"wc_{made['id']}"]
    assert bill_of(record).total.major == Decimal(made["total"])
    assert record.terms.lines[0].options == {"Grind": "Espresso & Moka"}
    assert (record.terms.coupon.renewals, record.payment_method.by) == (1, "cheque")
