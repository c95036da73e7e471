"""Runs the connector's tests against a real WooCommerce, where they leave orders and products.

The shop must be based in Germany and bill in euros. They add the tax rates that it lacks.
"""

import os
from uuid import uuid4

import pytest

from duely.sandbox.shops.woocommerce.taxes import RATES
from duely.settings.shop import ShopSettings
from duely.shops.woocommerce.connector import WooCommerce
from tests.shops.test_woocommerce_connector import *  # noqa: F403
from tests.support.woocommerce import Counter, line, order_of

NAMES = {"url": "URL", "consumer_key": "KEY", "consumer_secret": "SECRET"}
SHOP = {name: os.environ.get(f"TEST_WOOCOMMERCE_{short}") for name, short in NAMES.items()}
MIRA = {"email": "mira@example.com"}

pytestmark = pytest.mark.skipif(
    not all(SHOP.values()), reason="TEST_WOOCOMMERCE_URL or a key is unset"
)


@pytest.fixture(scope="module")
async def counter():
    shop = WooCommerce(ShopSettings(kind="woocommerce", timeout=60, **SHOP))
    async with shop._api as api:
        known = {(rate["country"], rate["rate"]) async for rate in api.each("/taxes")}
        for rate in RATES:
            if (rate["country"], rate["rate"]) not in known:
                await api.post("/taxes", {name: rate[name] for name in rate.keys() - {"id"}})
        product = await api.post("/products", {"name": "Blend", "regular_price": "1"})
        (mira,) = await api.get("/customers", MIRA) or [await api.post("/customers", MIRA)]
        yield Counter(shop, product=str(product["id"]), account=str(mira["id"]), sweep=8)


async def test_a_variations_option_is_shown_once(counter):
    grind = {"name": "Grind", "variation": True, "options": ["Espresso"]}
    parent = await counter.api.post(
        "/products", {"name": "Coffee", "type": "variable", "attributes": [grind]}
    )
    variation = await counter.api.post(
        f"/products/{parent['id']}/variations",
        {"attributes": [{"name": "Grind", "option": "Espresso"}]},
    )
    chosen = line("5.00", 19, product_id=str(variation["id"]), options={"Grind": "Espresso"})

    (item,) = (await counter.write(order_of(chosen))).raw["line_items"]

    assert [each["display_key"] for each in item["meta_data"]].count("Grind") == 1
    assert (item["variation_id"], item["total_tax"]) == (variation["id"], "0.95")


@pytest.mark.parametrize("value", ["Dark & Bold", "dark-bold"])
async def test_so_is_a_shop_wide_attribute_by_its_name_or_its_slug(counter, value):
    name, post = f"Roast {uuid4().hex[:8]}", counter.api.post
    id = (await post("/products/attributes", {"name": name}))["id"]
    await post(f"/products/attributes/{id}/terms", {"name": "Dark & Bold"})
    roast = {"id": id, "variation": True, "options": ["Dark & Bold"]}
    parent = await post("/products", {"name": "Coffee", "type": "variable", "attributes": [roast]})
    variation = await post(
        f"/products/{parent['id']}/variations", {"attributes": [{"id": id, "option": "dark-bold"}]}
    )
    chosen = line("5.00", 19, product_id=str(variation["id"]), options={name: value})

    (item,) = (await counter.write(order_of(chosen))).raw["line_items"]

    assert [each["value"] for each in item["meta_data"] if each["display_key"] == name] == [
        "dark-bold"
    ]
