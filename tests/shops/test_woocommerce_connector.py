"""What the connector leaves in the shop. `tests/real_shops` runs the same against a real one."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import httpx2
import pytest

from duely.billing.orders.cycle import Ticket
from duely.billing.orders.lines import LineId
from duely.billing.subscriptions.customer import Customer
from duely.sandbox.app import create_app
from duely.sandbox.shops import shop_settings
from duely.settings.shop import ShopSettings
from duely.shops.protocol import GONE
from duely.shops.woocommerce.connector import WooCommerce
from duely.shops.woocommerce.meta import meta_of
from tests.support.woocommerce import (
    BRITAIN,
    BRITISH_COLUMBIA,
    CALIFORNIA,
    GERMANY,
    Counter,
    line,
    order_of,
)

KINDS = ("line_items", "shipping_lines", "fee_lines")


@pytest.fixture
async def counter():
    shop = WooCommerce(ShopSettings(**shop_settings("https://127.0.0.1")))
    await shop.aclose()
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app())) as shop._api._http:
        yield Counter(shop, product="1012", account="502", sweep=200)


def figures(held):
    return held.raw["total"], held.raw["total_tax"]


def unused(price, rate):
    now = datetime.now(UTC)
    return line(price, rate, tax_inclusive=True).as_credit(LineId(1, 0, 1), now, now)


async def refund(counter, order, held, parts):
    reference, amount = f"refund-{random.random()}", order.major(sum(parts.values()))
    order = replace(order, refunded={reference: parts})
    await counter.shop.record_refund(order, held, amount, reference)
    return (await counter.api.get(f"/orders/{held.sighting.id}/refunds", {"orderby": "id"}))[0]


def tax_of(refund):
    return sum(Decimal(row["total_tax"]) for kind in KINDS for row in refund[kind])


async def test_a_price_with_tax_in_it_is_booked_with_that_tax(counter):
    held = await counter.write(order_of(line("9.99", 19, tax_inclusive=True)))

    assert (figures(held), held.raw["fee_lines"]) == (("9.99", "1.60"), [])


@pytest.mark.parametrize("in_total", ["no", "yes"])
@pytest.mark.parametrize("inclusive", ["no", "yes"])
async def test_every_price_reaches_the_shops_tax(counter, inclusive, in_total):
    chance = random.Random(inclusive + in_total)
    places = [(GERMANY, "19"), (BRITAIN, "20"), (CALIFORNIA, "8.25"), (BRITISH_COLUMBIA, "12")]

    def any_line(rate, kind="item", **fields):
        price = Decimal(chance.randrange(1, 9000)) / 100
        return line(price, rate, kind, tax_inclusive=chance.random() < 0.7, **fields)

    async with (
        counter.setting("tax/woocommerce_prices_include_tax", inclusive),
        counter.setting("tax/woocommerce_tax_round_at_subtotal", in_total),
    ):
        for turn in range(counter.sweep):
            place, rate = places[turn % len(places)]
            lines = [
                any_line(rate, quantity=chance.randint(1, 7), off=chance.choice((0, 10, 33)))
                for _ in range(chance.randint(1, 4))
            ]
            lines += [any_line(rate, kind) for kind in ("shipping", "fee") if chance.random() < 0.5]
            order = order_of(*lines, to=place)

            held = await counter.write(order)

            assert held.total == held.total_with_shop_tax == order.bill.total.major, lines
            off_by = abs(Decimal(held.raw["total_tax"]) - order.major(order.bill.tax))
            assert off_by <= order.major(len(lines)), lines
            if place is not BRITISH_COLUMBIA and in_total == "no":
                assert place is BRITAIN or not off_by, lines


@pytest.mark.parametrize(("inclusive", "tax"), [("no", "1.67"), ("yes", "1.66")])
async def test_half_a_cent_of_tax_is_rounded_the_shops_way_and_all_comes_back(
    counter, inclusive, tax
):
    order = order_of(line("9.99", 20, tax_inclusive=True), to=BRITAIN)
    async with counter.setting("tax/woocommerce_prices_include_tax", inclusive):
        held = await counter.write(order)
        refunds = [await refund(counter, order, held, {1: part}) for part in (333, 666)]

    assert (figures(held), held.raw["fee_lines"]) == (("9.99", tax), [])
    assert sum(map(tax_of, refunds)) == -Decimal(tax)


async def test_fees_and_lines_without_a_product_get_the_class_that_has_their_rate(counter):
    order = order_of(
        line("10.00", 19, product_id=counter.product),
        line("10.00", 7, product_id="999999"),
        line("10.00", 0),
        line("5.00", 7, "fee"),
        line("5.00", 19, "fee"),
    )

    held = await counter.write(order)

    rows = (*held.raw["line_items"], *held.raw["fee_lines"])
    classes = [row.get("tax_class", "") for row in rows]
    assert classes == ["", "reduced-rate", "zero-rate", "reduced-rate", ""]
    assert figures(held) == ("43.90", "3.90")


@pytest.mark.parametrize("has_product", [True, False])
async def test_a_rate_that_the_shop_does_not_have_becomes_a_fee(counter, has_product):
    product = counter.product if has_product else None
    held = await counter.write(order_of(line("9.99", 16, tax_inclusive=True, product_id=product)))

    assert (figures(held), held.total_with_shop_tax) == (("9.99", "0.00"), Decimal("10.25"))
    assert [(fee["name"], fee["total"]) for fee in held.raw["fee_lines"]] == [("Tax", "1.38")]


@pytest.mark.parametrize(
    ("credit", "from_balance", "total", "tax"),
    [
        ([unused("4.99", 19)], 0, "15.00", "2.39"),
        ([unused("4.99", 7)], 0, "15.00", "2.86"),
        ([unused("49.99", 19)], -3000, "0.00", "-4.79"),
        ([], 500, "14.99", "3.19"),
        ([], 1999, "0.00", "3.19"),
    ],
)
async def test_credits_and_the_balance_have_their_own_tax(
    counter, credit, from_balance, total, tax
):
    new = line("19.99", 19, tax_inclusive=True, product_id=counter.product)

    held = await counter.write(order_of(new, *credit, from_balance=from_balance))

    assert figures(held) == (total, tax)


async def test_a_credit_that_is_larger_than_the_order_is_not_cut_down(counter):
    order = order_of(line("5.00"), unused("20.00", 0), from_balance=-1500)

    held = await counter.write(order)

    assert (held.total, [fee["total"] for fee in held.raw["fee_lines"]]) == (0, ["15.00", "-20.00"])


async def test_refunds_take_back_each_lines_tax_and_the_last_closes_the_order(counter):
    order = order_of(
        line("9.99", 19, quantity=2, tax_inclusive=True),
        line("10.00", 7),
        line("0.00", 19),
        line("4.90", 19, "shipping", tax_inclusive=True),
    )
    held = await counter.write(order)

    of_a_line = await refund(counter, order, held, {2: 1070})
    shared = await refund(counter, order, held, {1: 500, 4: 100})
    the_rest = await refund(counter, order, held, {1: 1498, 4: 390})

    (item,) = of_a_line["line_items"]
    assert (item["quantity"], item["total"], item["total_tax"]) == (-1, "-10.00", "-0.70")
    assert (tax_of(shared), shared["line_items"][0]["quantity"]) == (Decimal("-0.96"), 0)
    assert sum(map(tax_of, (of_a_line, shared, the_rest))) == -Decimal(held.raw["total_tax"])
    assert (await counter.shop.read(order, held.sighting.id)).raw["status"] == "refunded"


async def test_the_last_refund_takes_back_the_tax_that_an_earlier_one_left(counter):
    order = order_of(line("10.00", 19))
    held = await counter.write(order)
    by_staff = {"amount": "5.00", "api_refund": False}
    await counter.api.post(f"/orders/{held.sighting.id}/refunds", by_staff)

    assert tax_of(await refund(counter, order, held, {1: 690})) == Decimal("-1.90")


async def test_an_order_whose_lines_have_no_numbers_is_refunded_by_line_too(counter):
    order = order_of(line("10.00", 19), line("5.00", 19, "fee"))
    old = {
        "created_via": order.reference,
        "billing": {"country": "DE"},
        "line_items": [{"sku": "none", "name": "Item", "subtotal": "10.00", "total": "10.00"}],
        "fee_lines": [{"name": "Fee", "total": "5.00"}],
    }
    held = await counter.shop.read(order, (await counter.api.post("/orders", old))["id"])

    (fee,) = (await refund(counter, order, held, {2: 595}))["fee_lines"]

    assert (fee["total"], fee["total_tax"]) == ("-5.00", "-0.95")


@pytest.mark.parametrize(
    ("id", "method", "instance"),
    [
        ("flat_rate:3", "flat_rate", "3"),
        ("local_pickup", "local_pickup", ""),
        ("table_rate:4:9", "table_rate", "4"),
        (None, "flat_rate", ""),
    ],
)
async def test_shipping_has_its_method(counter, id, method, instance):
    order = order_of(line("5.00", 19), line("2.00", 19, "shipping", product_id=id))

    (row,) = (await counter.write(order)).raw["shipping_lines"]

    assert (row["method_id"], row.get("instance_id", "").strip("0")) == (method, instance)


@pytest.mark.parametrize(
    ("by", "code", "unpaid", "paid"),
    [
        (None, "bacs", "on-hold", "processing"),
        ("transfer", "bacs", "on-hold", "processing"),
        ("cheque", "cheque", "on-hold", "processing"),
        ("cash_on_delivery", "cod", "processing", "completed"),
    ],
)
async def test_a_manual_order_says_how_it_is_paid(counter, by, code, unpaid, paid):
    order = order_of(line("5.00", 19), gateway="manual", by=by, transaction_id=None)

    held = await counter.write(replace(order, state="awaiting_payment"))
    assert (held.raw["payment_method"], held.raw["status"]) == (code, unpaid)
    assert held.state == "awaiting_payment"

    held = await counter.shop.move(order, held)
    assert (held.state, held.raw["status"]) == ("paid", paid)


@pytest.mark.parametrize(
    ("by", "code", "unpaid", "paid"),
    [
        (None, "cod", "on-hold", "processing"),
        ("cash_on_delivery", "dhl", "processing", "completed"),
    ],
)
async def test_the_way_of_paying_says_what_ships_unpaid_whatever_its_code(
    counter, monkeypatch, by, code, unpaid, paid
):
    mapped = counter.shop._settings.model_copy(update={"payment_methods": {by or "manual": code}})
    monkeypatch.setattr(counter.shop, "_settings", mapped)
    order = order_of(line("5.00", 19), gateway="manual", by=by, transaction_id=None)

    held = await counter.write(replace(order, state="awaiting_payment"))
    assert (held.state, held.raw["status"]) == ("awaiting_payment", unpaid)

    held = await counter.shop.move(order, held)
    assert (held.state, held.raw["status"], held.raw["payment_method"]) == ("paid", paid, code)


async def test_an_order_is_complete_only_once_the_courier_has_been_paid(counter):
    cash = order_of(line("5.00", 19), gateway="manual", by="cash_on_delivery", transaction_id=None)
    unpaid = await counter.write(replace(cash, reference=uuid4().hex, state="awaiting_payment"))

    from_the_start = await counter.write(cash)
    by_card = await counter.shop.move(replace(cash, gateway="stripe", by=None), unpaid)

    for held in (from_the_start, by_card):
        assert (held.state, held.raw["status"]) == ("paid", "processing")


@pytest.mark.parametrize(
    ("before", "state", "is_mailed"),
    [
        ("processing", "awaiting_payment", False),
        ("cancelled", "awaiting_payment", True),
        ("refunded", "paid", False),
        ("on-hold", "paid", True),
    ],
)
async def test_the_shop_mails_of_a_status_only_after_certain_others(
    counter, before, state, is_mailed
):
    order = order_of(line("5.00", 19), state="awaiting_payment")
    id = (await counter.write(order)).sighting.id
    await counter.api.put(f"/orders/{id}", {"status": before})

    held = await counter.shop.move(replace(order, state=state), await counter.shop.read(order, id))

    assert await counter.shop.has_mailed(held, "state") is is_mailed


async def test_an_item_shows_its_options_as_text_and_the_order_names_its_change(counter):
    options = {"Grind": "Espresso", "_qty": "9", "Card": "<b>R&D</b>"}
    order = order_of(line("5.00", 19, options=options), ticket=Ticket(cycle=2, change=1))

    held = await counter.write(order)

    (item,) = held.raw["line_items"]
    shown = {"Grind": "Espresso", "qty": "9", "Card": "&lt;b&gt;R&D&lt;/b&gt;"}
    assert (shown.items() <= meta_of(item).items(), item["quantity"]) == (True, 1)
    assert (meta_of(held.raw)["_duely_cycle"], meta_of(held.raw)["_duely_change"]) == ("2", "1")


@pytest.mark.parametrize(("name", "is_linked"), [("Mira", True), ("ada", False)])
async def test_an_order_goes_only_to_an_account_with_the_customers_address(
    counter, name, is_linked
):
    customer = Customer(id=counter.account, email=f"{name}@example.com")

    held = await counter.write(order_of(line("5.00", 19), customer=customer))

    assert held.raw["customer_id"] == (int(counter.account) if is_linked else 0)


async def test_it_knows_whether_the_shop_has_mailed(counter):
    mira = Customer(id=counter.account, email="mira@example.com")
    usual = await counter.write(order_of(line("5.00", 19)))
    late = await counter.write(order_of(line("5.00", 19), customer=mira, was_mailed=True))

    assert [await counter.shop.has_mailed(held, "state") for held in (usual, late)] == [True, False]
    assert (late.state, late.raw["customer_id"]) == ("paid", int(counter.account))
    assert await counter.shop.has_mailed(late, "refund")
    async with counter.setting("email_customer_processing_order/enabled", "no"):
        assert not await counter.shop.has_mailed(usual, "state")


async def test_trashed_and_deleted_orders_are_seen_to_be_gone(counter):
    ids = [(await counter.write(order_of(line("5.00", 19)))).sighting.id for _ in range(3)]
    _, trashed, deleted = ids

    await counter.delete(f"/orders/{trashed}")
    await counter.delete(f"/orders/{deleted}", force="true")

    changed = counter.shop.changed_since(datetime.now(UTC) - timedelta(minutes=1))
    assert trashed in [each.id async for each in changed if each.fingerprint == GONE]
    called = await counter.shop.roll_call(ids)
    assert [each.id for each in called if each.fingerprint == GONE] == [trashed, deleted]
