"""What Magento makes of an order. tests/real_shops runs the same against a real one."""

import pytest

from duely.operations.shop.shop_status import check_shop
from duely.shops.errors import ShopRefused
from tests.support.magento import STOCK, back_office_of, open_magento
from tests.support.servers import eventually
from tests.support.shops import shop_alerts

BERLIN = {"line1": "Teststraße 1", "city": "Berlin", "postcode": "10115", "country": "DE"}
POST = {"name": "Post", "unit_price": "4.99", "tax_rate": "19"}
MANUAL = {"gateway": "manual"}


@pytest.fixture(scope="module")
async def magento(temporal, tmp_path_factory):
    async with open_magento(temporal, tmp_path_factory.mktemp("magento")) as stack:
        yield stack


@pytest.fixture
async def office(magento):
    async with back_office_of(magento) as office:
        yield office


def line(name="Box", unit_price="20.00", **fields):
    return {"name": name, "unit_price": unit_price} | fields


def taxes(order):
    applied = order["extension_attributes"]["applied_taxes"]
    return {tax["code"]: tax["amount"] for tax in applied}


def shipping_of(order):
    return order["extension_attributes"]["shipping_assignments"][0]["shipping"]


async def alert_with(story, words):
    async def probe():
        return next((alert for alert in await shop_alerts(story) if words in alert), None)

    return await eventually(probe)


async def test_tax_is_booked_by_country_and_rate(magento, office):
    story = await magento.subscribe(
        lines=[
            line("Tea", "9.99", quantity=3, tax_rate="7"),
            line("Tin", "9.99", tax_rate="19.00", tax_inclusive=True),
            line("Stamp", "1.00"),
        ],
        shipping=POST,
        signup_fee=line("Signup", "5.00", tax_rate="19"),
        coupon={"code": "TEN", "percent_off": "10"},
        shipping_address=BERLIN,
    )

    order = await office.order(story, state="processing")

    assert taxes(order) == {"Duely DE 7%": 1.89, "Duely DE 19%": 3.34}
    assert [f"{order['total_paid']:.2f}"] == await story.amounts_paid()


@pytest.mark.parametrize("parts", [["29.74"], ["10.00", "19.74"], ["0.01", "29.00", "0.73"]])
async def test_an_order_refunded_in_full_cannot_be_shipped(magento, office, parts):
    box = await office.new_product()
    story = await magento.subscribe(
        lines=[line(tax_rate="19", ships=True, **box)], shipping=POST, shipping_address=BERLIN
    )
    for number, amount in enumerate(parts):
        await story.command("refund", cycle=1, amount=amount, id=f"part-{number}")

    order = await office.order(story, total_refunded=29.74)

    assert sorted(await office.refunds(order)) == sorted(map(float, parts))
    assert (order["state"], order["tax_refunded"]) == ("closed", 4.75)
    with pytest.raises(ShopRefused):
        await office.ship(order)
    assert await office.in_stock(box) == STOCK
    assert await shop_alerts(story) == []


async def test_a_part_refund_leaves_goods_to_ship_and_the_rest_restocks_none(magento, office):
    box = await office.new_product()
    story = await magento.subscribe(lines=[line(ships=True, **box)], shipping_address=BERLIN)
    await story.command("refund", cycle=1, amount="5.00")

    await office.ship(await office.order(story, total_refunded=5))
    await story.command("refund", cycle=1, id="the-rest")

    await office.order(story, total_refunded=20, state="closed")
    assert await office.in_stock(box) == STOCK - 1


async def test_the_last_refund_allows_for_items_that_staff_have_credited(magento, office):
    story = await magento.subscribe(
        lines=[line(quantity=3, ships=True)], shipping_address=BERLIN, payment_method=MANUAL
    )
    await story.mark_paid(1)
    order = await office.order(story, state="processing")
    one = [{"order_item_id": order["items"][0]["item_id"], "qty": 1}]
    less_a_fee = {"items": one, "arguments": {"adjustment_negative": 2}}
    await office.api.post(f"/order/{order['entity_id']}/refund", less_a_fee)
    await story.shown_when(lambda view: view.cycles[0].refunds)

    await story.command("refund", cycle=1, outside=True)

    await office.order(story, total_refunded=60, state="closed")
    assert await office.refunds(order) == [18, 42]


async def test_an_order_with_no_product_and_a_fee_is_cancelled(magento, office):
    story = await magento.subscribe(payment_method=MANUAL, signup_fee=line("Signup", "5.00"))
    await office.order(story, state="new")

    await story.command("waive", cycle=1)

    await office.order(story, state="canceled")
    assert await shop_alerts(story) == []


@pytest.mark.parametrize("named_by", ["product_id", "sku"])
async def test_goods_ship_and_take_stock_and_a_service_does_not_ship(magento, office, named_by):
    box = await office.new_product()
    goods = line(quantity=2, ships=True, **{named_by: box[named_by]})
    story = await magento.subscribe(lines=[goods, line("Club")], shipping_address=BERLIN)
    order = await office.order(story, state="processing")

    await office.ship(order)

    order = await office.order(story, state="complete")
    assert [item["qty_shipped"] for item in order["items"]] == [2, 0]
    assert await office.in_stock(box) == STOCK - 2


async def test_where_no_line_is_marked_all_but_virtual_products_ship(magento, office):
    club = await office.new_product("virtual")
    story = await magento.subscribe(lines=[line(), line("Club", **club)], shipping_address=BERLIN)

    order = await office.order(story, state="processing")

    assert [item["product_type"] for item in order["items"]] == ["simple", "virtual"]


async def test_a_change_of_service_ships_nothing_and_its_unused_time_takes_no_stock(
    magento, office
):
    club = await office.new_product("virtual")
    box = line(ships=True)
    story = await magento.subscribe(
        lines=[box, line("Club", tax_rate="19", **club)], shipping_address=BERLIN
    )
    await story.advance(to="2027-03-16T21:00:00Z")

    await story.change({"lines": [box, line("Gold", "60.00", tax_rate="0")], "when": "now"})

    _, change = await office.orders(story, lambda *orders: len(orders) == 2)
    assert (change["state"], taxes(change)) == ("complete", {"Duely DE 19%": -1.9})
    assert await office.in_stock(club) == STOCK - 1

    await story.command("refund", cycle=1, change=1, amount="3.00")
    await office.orders(story, lambda _, change: change.get("total_refunded"))
    await story.command("refund", cycle=1, change=1, id="the-rest")
    await office.orders(story, lambda _, now: now["total_refunded"] == change["grand_total"])
    assert await office.refunds(change) == [3, pytest.approx(change["grand_total"] - 3)]


async def test_options_and_the_shipping_method_are_carried(magento, office):
    long = {f"Option {number}": "x" * 60 for number in range(4)}
    story = await magento.subscribe(
        lines=[line("Beans", options={"Grind": "Espresso <fine>"}), line("Mug", options=long)],
        shipping=POST | {"product_id": "tablerate_bestway"},
        shipping_address=BERLIN,
    )

    order = await office.order(story)

    beans, mug = order["items"]
    assert beans["name"] == "Beans (Grind: Espresso <fine>)"
    assert (mug["name"], f"Option 3: {'x' * 60}" in mug["description"]) == ("Mug", True)
    assert shipping_of(order)["method"] == "tablerate_bestway"


async def test_a_shipping_method_always_has_a_carrier(magento, office):
    story = await magento.subscribe(shipping=POST | {"product_id": "dhl"}, shipping_address=BERLIN)

    assert shipping_of(await office.order(story))["method"] == "dhl_dhl"


async def test_a_card_payer_is_not_shown_a_cheque(magento, office):
    order = await office.order(await magento.subscribe(), state="complete")

    assert order["payment"]["method"] == "duely_stripe"
    shown = order["extension_attributes"]["payment_additional_info"]
    assert shown == [{"key": "method_title", "value": "Stripe payment"}]


@pytest.mark.parametrize(
    ("by", "method"),
    [(None, "banktransfer"), ("cheque", "checkmo"), ("cash_on_delivery", "cashondelivery")],
)
async def test_a_manual_order_says_how_it_is_paid(magento, office, by, method):
    story = await magento.subscribe(payment_method=MANUAL | {"by": by})

    assert (await office.order(story))["payment"]["method"] == method


async def test_cash_on_delivery_ships_first_and_is_paid_later(magento, office):
    by_cash = MANUAL | {"by": "cash_on_delivery"}
    story = await magento.subscribe(lines=[line(ships=True)], payment_method=by_cash)
    await office.ship(await office.order(story, state="new"))
    await office.order(story, state="processing")

    await story.mark_paid(1)

    await office.order(story, state="complete", total_paid=20)


async def test_an_order_in_another_currency_is_kept_out_of_the_reports(magento, office):
    story = await magento.subscribe(currency="JPY", lines=[line(unit_price="3200")])

    await alert_with(story, "It is in JPY, which Magento's reports would count as EUR")

    theirs = ("customer_email", "eq", story.signup["customer"]["email"])
    assert await office.api.latest("/orders", theirs) == []


async def bounced(magento, office):
    story = await magento.subscribe(lines=[line(ships=True)], shipping_address=BERLIN)
    order = await office.order(story, state="processing")
    await story.sandbox("/_bounce")
    return story, order, await alert_with(story, "paid in the shop, and awaiting payment in Duely")


async def no_alerts(story):
    async def probe():
        return not await shop_alerts(story)

    return await eventually(probe)


async def test_a_bounce_advises_a_hold_until_the_cycle_is_paid(magento, office):
    story, _, alert = await bounced(magento, office)
    assert ("put it on hold" in alert, "retry" in alert) == (True, False)

    await story.mark_paid(1)

    assert await no_alerts(story)


async def test_a_bounce_that_is_waived_is_settled_by_a_credit_memo(magento, office):
    story, order, _ = await bounced(magento, office)
    await story.command("waive", cycle=1)
    assert "retry" not in await alert_with(story, "Give all of it a credit memo")

    await office.api.post(f"/order/{order['entity_id']}/refund", {})

    assert await no_alerts(story)
    assert not (await story.show()).cycles[0].refunds


async def test_paying_an_order_that_staff_cancelled_advises_no_retry(magento, office):
    story = await magento.subscribe(payment_method=MANUAL)
    order = await office.order(story, state="new")
    await office.api.post(f"/orders/{order['entity_id']}/cancel", {})

    await story.mark_paid(1)

    assert "retry" not in await alert_with(story, "Place it again there by hand")


async def test_check_notices_goods_that_are_sold_and_still_for_sale(magento, office):
    odd, box = await office.new_product(name="1/2"), await office.new_product()
    lines = [line(quantity=2, ships=True, **product) for product in (odd, box)]
    story = await magento.subscribe(lines=lines)
    order = await office.order(story, state="processing")
    notice = f"offers 100 of {box['sku']} for sale, and has only 98 left"

    assert notice in await check_shop(magento.services)
    await office.ship(order)
    assert notice in await check_shop(magento.services)
