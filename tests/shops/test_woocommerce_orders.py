import pytest

from duely.shops.woocommerce.bodies import without_what_the_shop_lacks
from duely.shops.woocommerce.lines import repeated_options
from duely.shops.woocommerce.meta import meta_of
from tests.support.shops import settled, shop_alerts

CALIFORNIA = {
    "name": "Mira van Okonkwo",
    "line1": "12 Example Lane",
    "city": "Sampleton",
    "region": "CA",
    "postcode": "94000",
    "country": "US",
}


def coffee(tax_rate):
    """The sandbox's shop taxes California at 8.25%."""
    taxed = {"tax_rate": tax_rate}
    return {
        "currency": "USD",
        "lines": [
            {"name": "Blend", "unit_price": "17.50", "quantity": 2, "product_id": "1012"} | taxed
        ],
        "shipping": {"name": "Flat rate", "unit_price": "4.99"} | taxed,
        "coupon": {"code": "HELLO", "amount_off": "1.67", "renewals": "all"},
        "shipping_address": CALIFORNIA,
    }


async def test_the_shop_books_the_tax_where_its_total_agrees(woocommerce):
    story = await woocommerce.subscribe(**coffee("8.25"))

    (written,) = await settled(story, "paid")

    order = written["order"]
    (item,) = order["line_items"]
    assert (order["total"], order["total_tax"], order["fee_lines"]) == ("41.48", "3.16", [])
    assert (order["status"], order["discount_total"]) == ("processing", "1.67")
    assert (item["product_id"], item["quantity"], item["subtotal"]) == (1012, 2, "35.00")
    assert meta_of(item)["Period"] == "2027-03-01 to 2027-04-01"
    assert (order["shipping"]["last_name"], order["shipping"]["state"]) == ("Okonkwo", "CA")
    assert order["billing"]["email"] == story.signup["customer"]["email"]
    assert written["mails"] == ["processing"]
    assert await shop_alerts(story) == []


@pytest.mark.parametrize(("rate", "total", "fees"), [("8", "41.39", ["3.07"]), ("0", "38.32", [])])
async def test_the_total_stays_exact_where_the_shops_tax_differs(woocommerce, rate, total, fees):
    story = await woocommerce.subscribe(**coffee(rate))
    await story.advance(days=31)

    orders = await settled(story, "paid", "paid")

    for order in orders:
        assert (order["total"], order["tax"], order["mails"]) == (total, "0.00", ["processing"])
        assert [fee["total"] for fee in order["order"]["fee_lines"]] == fees
    (alert,) = await shop_alerts(story)
    assert f"41.48 instead of {total} USD" in alert


async def test_an_order_with_nothing_to_ship_is_complete(woocommerce):
    story = await woocommerce.subscribe(currency="JPY", lines=[{"name": "A", "unit_price": "3200"}])

    (order,) = await settled(story, "paid")

    assert (order["order"]["status"], order["total"]) == ("completed", "3200.00")
    assert await shop_alerts(story) == []


async def test_a_total_that_the_shop_rounds_raises_an_alert(woocommerce):
    lines = [{"name": "A", "unit_price": "41.395"}]
    story = await woocommerce.subscribe(
        currency="KWD", lines=lines, payment_method={"gateway": "manual"}
    )

    await settled(story, "awaiting_payment")

    (alert,) = await shop_alerts(story)
    assert "41.40 in the shop, and 41.395 KWD in Duely" in alert


@pytest.mark.parametrize(
    ("name", "value", "is_removed"),
    [
        ("Roast Level", "Dark & Bold", True),
        ("Roast level", "dark-bold", True),
        ("Roast Level", "Light", False),
        ("Card", "Dark & Bold", False),
    ],
)
def test_an_option_that_the_variation_brings_too_is_removed(name, value, is_removed):
    fields = ("id", "key", "value", "display_key", "display_value")
    its_own = (1, "pa_roast-level", "dark-bold", "Roast Level", "Dark &amp; Bold")
    both = [dict(zip(fields, row, strict=True)) for row in (its_own, (2, name, value, name, value))]

    changes = repeated_options({"line_items": [{"id": 9, "variation_id": 84, "meta_data": both}]})

    assert changes == [{"id": 9, "meta_data": [{"id": 2, "key": name, "value": None}]}] * is_removed


def test_lines_lose_their_products_one_step_at_a_time_if_the_shop_refuses_them():
    refusal = "woocommerce_rest_invalid_product_id"
    body = {"line_items": [{"name": "A", "sku": "duely-no-product"}, {"name": "B", "sku": "B"}]}

    once = without_what_the_shop_lacks(body, refusal)
    twice = without_what_the_shop_lacks(once, refusal)

    assert once["line_items"] == [{"name": "A"}, {"name": "B", "sku": "B"}]
    assert twice["line_items"] == [{"name": "A"}, {"name": "B"}]
    assert without_what_the_shop_lacks(twice, refusal) == twice
