"""A coupon ends in Duely after as many payments as it would have in WooCommerce."""

from itertools import count
from uuid import uuid4

import pytest

from duely.imports import woocommerce_api
from duely.shops.woocommerce.api import WooCommerceApi
from tests.imports.exports import NOW, forecast_of, in_days, read_row, woo_row
from tests.imports.test_old_systems import in_woocommerce
from tests.imports.test_woocommerce_prices import body, line, tax_line

_ids = count(1)


def coupon(code, discount, kind="recurring_percent", amount=10):
    return {"code": code, "discount": discount, "discount_type": kind, "nominal_amount": amount}


def order(status="completed", discount="0.84", total="8.99"):
    needs_payment = status in ("pending", "failed")
    facts = {"id": next(_ids), "status": status, "total": total, "needs_payment": needs_payment}
    return facts | {"discount_total": discount, "coupon_lines": [coupon("ten", discount)]}


def read(orders, limits, **changes):
    """9.99 with tax, less 10%."""
    club = line("8.39", "1.60", 1, total="7.55", total_tax="1.44")
    given = {"total": "8.99", "line_items": [club], "coupon_lines": [coupon("ten", "0.84")]}
    orders = [each | {"meta_data": []} for each in orders]
    return woocommerce_api.read(1, body(**given | changes), orders, limits, {}, NOW)


def totals(entry, count=4):
    return [str(payment.total.major) for payment in forecast_of(entry.record, count)]


@pytest.mark.parametrize(
    ("limit", "orders", "left"),
    [
        (2, [order()], 1),
        (3, [order(), order("failed")], 2),
        (3, [order(), order("cancelled")], 1),
        (3, [order("refunded")], 3),
        (2, [order(discount="0.00")], 2),
        (1, [order(), order()], 1),
        (0, [order()], 4),
    ],
)
def test_the_payments_that_were_used_are_counted_as_the_shop_counts_them(limit, orders, left):
    entry = read(orders, {"ten": limit})
    assert (totals(entry), entry.warnings) == (["8.99"] * left + ["9.99"] * (4 - left), [])


def test_a_trial_uses_none_of_them():
    entry = read([order(discount="0")], {"ten": 2}, trial_end_date_gmt="2027-02-02T08:46:08")
    assert totals(entry) == ["8.99", "8.99", "9.99", "9.99"]


def test_an_order_that_waits_for_its_transfer_is_still_to_use_one():
    entry = read([order(), order("on-hold")], {"ten": 3}, status="on-hold")
    assert entry.record.terms.coupon.renewals == 1


def test_a_fixed_amount_comes_off_each_unit_before_tax():
    clubs = line("29.97", "2.47", 3, total="23.97", total_tax="1.98", quantity=3)
    entry = read(
        [],
        {"two": 2},
        prices_include_tax=False,
        total="25.95",
        line_items=[clubs],
        tax_lines=[tax_line(3, 8.25, "1.98")],
        coupon_lines=[coupon("two", "6", "recurring_fee", 2)],
    )
    assert (totals(entry), entry.warnings) == (["25.95", "25.95", "32.44", "32.44"], [])


TWO_COUPONS = {
    "prices_include_tax": False,
    "total": "9.51",
    "line_items": [line("9.99", "1.90", 1, total="7.99", total_tax="1.52")],
    "coupon_lines": [coupon("a", "1.5", amount=15), coupon("b", "0.5", amount=5)],
}


@pytest.mark.parametrize(("limit_of_b", "later"), [(2, "11.89"), (0, "11.29")])
def test_a_second_coupon_ends_with_the_first_or_lasts(limit_of_b, later):
    entry = read([], {"a": 2, "b": limit_of_b}, **TWO_COUPONS)
    assert totals(entry) == ["9.51", "9.51", later, later]


def test_coupons_that_end_apart_are_left_to_the_shop():
    refusal = read([], {"a": 2, "b": 3}, **TWO_COUPONS).refusal
    assert refusal.column == "coupon_lines" and "'a' after 2, 'b' after 3" in refusal.message


def test_a_total_that_its_lines_do_not_explain_has_no_price_to_return_to():
    assert "after coupon ten is unknown" in read([], {"ten": 2}, total="5.00").refusal.message


TEN = "code:Ten|description:A; b | c: d|amount:4.00"


def test_a_file_alone_cannot_say_that_a_discount_lasts(tmp_path):
    refusal = read_row(tmp_path, woo_row(coupon_items=TEN)).refusal

    assert refusal.column == "coupon_items" and "whether 'ten' ends" in refusal.message


@pytest.mark.parametrize(
    "changes",
    [
        {"coupon_items": "code:post|description:|amount:0.00"},
        {"coupon_items": TEN, "subscription_status": "wc-pending-cancel"},
        {"coupon_items": TEN, "end_date": "2026-12-01 00:00:00"},
    ],
)
def test_nor_need_it_where_no_discount_is_left_to_bill(tmp_path, changes):
    entry = read_row(tmp_path, woo_row(**changes))

    assert (entry.refusal, entry.warnings) == (None, [])


async def discounted(moving, kind="recurring_percent"):
    """Its coupon is for two payments, and checkout used one. Gives the story and its export."""
    code, limit = uuid4().hex, [{"key": "_wcs_number_payments", "value": "2"}]
    async with WooCommerceApi(moving.stack.settings.shop) as api:
        await api.post("/coupons", {"code": code, "discount_type": kind, "meta_data": limit})
        first = (await api.post("/orders", {"status": "completed"}))["id"]
    await moving.stack.sandbox.post("/_shop/use_coupon", order=first, code=code, discount="10.00")
    coffee = line("50.00", "4.13", name="Coffee", quantity=2, total="40.00", total_tax="3.30")
    story = await in_woocommerce(
        moving, parent_id=first, line_items=[coffee], coupon_lines=[coupon(code, "10", kind, 20)]
    )
    row = woo_row(
        subscription_id=story.id.removeprefix("wc_"),
        next_payment_date=in_days(10),
        coupon_items=f"code:{code}|description:|amount:10.00",
    )
    return story, row


@pytest.mark.parametrize(
    ("source", "kind", "later"),
    [
        ("api", "recurring_percent", "59.53"),
        ("file", "recurring_percent", "59.53"),
        ("api", "percent", "48.70"),
        ("file", "sign_up_fee", "48.70"),
    ],
)
async def test_the_shop_says_when_a_coupon_ends(with_shop, source, kind, later):
    story, row = await discounted(with_shop, kind)
    report = await (
        with_shop.import_rows(row) if source == "file" else with_shop.import_from("woocommerce")
    )
    assert [each for each in report.warnings + report.refused if each.id == story.id] == []
    assert await with_shop.verdict(story, stop_old_system=True) == "activated"

    for cycle in (1, 2):
        await story.command("renew_now", cycle=cycle)
    assert await story.amounts_paid() == ["48.70", later]


async def test_a_row_that_the_shop_has_outrun_is_refused(with_shop):
    _, row = await discounted(with_shop)
    report = await with_shop.import_rows(row | {"order_total": "40.00"})
    # The shop is shared, and other tests count what is new in it.
    await with_shop.import_from("woocommerce")

    assert "Export again" in report.refused[0].message


async def test_a_coupon_is_not_made_to_last_by_a_shop_that_fails(with_shop):
    story, row = await discounted(with_shop)
    await with_shop.stack.sandbox.post("/_shop/faults", fault="unauthorized", call="read")

    first, again = await with_shop.import_rows(row), await with_shop.import_rows(row)

    assert ([each.id for each in first.refused], again.imported) == ([story.id], 1)


async def test_a_deleted_coupon_lasts_if_the_shop_has_the_subscription(with_shop):
    coffee = line("50.00", "4.13", name="Coffee", quantity=2, total="40.00", total_tax="3.30")
    story = await in_woocommerce(with_shop, line_items=[coffee], coupon_lines=[coupon("old", "10")])
    row = woo_row(next_payment_date=in_days(10), coupon_items="code:old|amount:10.00")

    report = await with_shop.import_rows(
        row | {"subscription_id": story.id.removeprefix("wc_")},
        row | {"subscription_id": "99999999"},
    )

    assert (report.imported, report.warnings) == (1, [])
    assert [each.id for each in report.refused] == ["wc_99999999"]


async def test_a_file_gets_its_rates_from_the_shop_or_says_that_it_could_not(with_shop):
    row = woo_row(
        next_payment_date=in_days(10),
        order_items="product_id:1|name:Club|quantity:1|total:4.99|tax:0.41",
        order_total="10.80",
        tax_items="id:3|code:Tax|total:0.82",
    )
    assert (await with_shop.import_rows(row, dry_run=True)).warnings == []

    await with_shop.stack.sandbox.post("/_shop/faults", fault="unauthorized", call="read")
    unasked, guessed = (await with_shop.import_rows(row, dry_run=True)).warnings
    assert "could not be asked" in unasked.message and "guessed as 8.25%" in guessed.message
