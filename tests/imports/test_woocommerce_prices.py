"""Tax, options and last dates. The amounts are those of a real WooCommerce 11.0.1."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from duely.imports import woocommerce_api
from tests.imports.exports import NOW, bill_of, forecast_of, read_row, said, woo_row

UNSHIPPED = {"shipping_method": "", "order_shipping": "0", "order_shipping_tax": "0"}


def line(net, tax, *rate_ids, **changes):
    taxes = [{"id": id, "total": tax} for id in rate_ids]
    amounts = {"subtotal": net, "subtotal_tax": tax, "total": net, "total_tax": tax}
    club = {"name": "Club", "product_id": 10, "variation_id": 0, "quantity": 1, "taxes": taxes}
    return club | amounts | changes


def tax_line(id, percent, amount, label="VAT", compound=False):
    rate = {"rate_id": id, "label": label, "rate_percent": percent, "compound": compound}
    return rate | {"tax_total": amount, "shipping_tax_total": "0.00"}


def body(**changes):
    """9.99 a month with 19% in it."""
    return {
        "id": 28,
        "status": "active",
        "customer_id": 2,
        "currency": "EUR",
        "prices_include_tax": True,
        "total": "9.99",
        "billing": {"email": "zoe@example.com", "country": "DE"},
        "shipping": {},
        "billing_interval": "1",
        "billing_period": "month",
        "next_payment_date_gmt": "2027-02-02T08:46:08",
        "line_items": [line("8.39", "1.60", 1)],
        "tax_lines": [tax_line(1, 19, "1.60")],
        "shipping_lines": [],
        "fee_lines": [],
        "payment_method": "bacs",
        "requires_manual_renewal": True,
        "meta_data": [{"key": "is_vat_exempt", "value": "no"}],
    } | changes


def from_api(**changes):
    return woocommerce_api.read(1, body(**changes), [], {}, {}, NOW)


def from_file(folder, net, tax, total, quantity=1, meta="", **changes):
    item = f"product_id:10|name:Club|quantity:{quantity}|total:{net}|meta:{meta}|tax:{tax}"
    return read_row(folder, woo_row(order_items=item, order_total=total, **UNSHIPPED | changes))


def prices(entry):
    terms = entry.record.terms
    return [
        (each.quantity, str(each.unit_price), str(each.tax_rate), each.tax_inclusive)
        for each in filter(None, (*terms.lines, terms.shipping))
    ]


def test_a_price_with_tax_stays_the_shops_price_at_the_shops_rate():
    entry = from_api()
    assert (prices(entry), entry.warnings) == ([(1, "9.99", "19", True)], [])


def test_goods_fees_and_shipping_each_have_their_own_rate():
    post = {"method_title": "Post", "method_id": "flat_rate", "instance_id": "3"}
    entry = from_api(
        prices_include_tax=False,
        total="20.38",
        line_items=[line("12.49", "0.87", 2)],
        fee_lines=[line("1.00", "0.19", 1, name="Handling")],
        shipping_lines=[post | {"taxes": [{"id": 1, "total": "0.93"}, {"id": 2, "total": ""}]}],
        shipping_total="4.90",
        shipping_tax="0.93",
        tax_lines=[tax_line(1, 19, "1.12"), tax_line(2, 7, "0.87")],
    )

    assert [rate for _, _, rate, _ in prices(entry)] == ["7", "19", "19"]
    assert (entry.record.terms.shipping.product_id, entry.warnings) == ("flat_rate:3", [])


@pytest.mark.parametrize(
    ("net", "tax", "second", "rate", "words"),
    [
        ("29.97", "4.65", tax_line(2, 10, "3.15", "PST", True), "15.5", "GST and PST are billed"),
        ("10.10", "1.52", tax_line(2, 9.975, "1.01", "QST"), "14.975", "1.51 of it is tax"),
    ],
)
def test_several_taxes_become_their_combined_rate_and_say_so(net, tax, second, rate, words):
    total, gst = Decimal(net) + Decimal(tax), Decimal(tax) - Decimal(second["tax_total"])
    entry = from_api(
        prices_include_tax=False,
        total=str(total),
        line_items=[line(net, tax, 1, 2)],
        tax_lines=[second, tax_line(1, 5, str(gst), "GST")][::-1],
    )

    assert (prices(entry)[0][2], bill_of(entry.record).total.major) == (rate, total)
    assert words in said(entry)


@pytest.mark.parametrize(
    ("net", "tax", "total", "quantity", "expected", "is_sure"),
    [
        ("8.39", "1.60", "9.99", 1, (1, "9.99", "19", True), True),
        ("16.79", "3.19", "19.98", 2, (2, "9.99", "19", True), True),
        ("40.00", "3.30", "43.30", 1, (1, "40.00", "8.25", False), True),
        ("10.00", "0.83", "10.83", 1, (1, "10.00", "8.25", False), False),
        # The exporter rounds a line's half cent down, whichever way the total has it.
        ("10.00", "0.82", "10.83", 1, (1, "10.00", "8.25", False), False),
        ("9.99", "0.81", "10.80", 1, (1, "9.99", "8.1", False), False),
        ("100.00", "8.63", "108.63", 1, (1, "100.00", "8.625", False), True),
        ("100.00", "8.66", "108.66", 1, (1, "100.00", "8.66", False), False),
    ],
)
def test_a_file_gives_the_usual_rate_and_owns_up_to_a_guess(
    tmp_path, net, tax, total, quantity, expected, is_sure
):
    entry = from_file(tmp_path, net, tax, total, quantity)

    assert prices(entry) == [expected]
    assert [each.column for each in entry.warnings] == ([] if is_sure else ["tax_items"])


@pytest.mark.parametrize("taxes", ["id:9|code:MWST 8,3 %|total:0.83", "8.3% VAT"])
def test_a_rate_in_a_taxs_name_is_believed(tmp_path, taxes):
    entry = from_file(tmp_path, "10.00", "0.83", "10.83", tax_items=taxes)
    assert (prices(entry)[0][2], entry.warnings) == ("8.3", [])


@pytest.mark.parametrize(
    ("net", "tax", "named", "rate"), [("83", "21", "25", "25"), ("10", "1", "7", "10")]
)
def test_a_named_rate_outweighs_rounding_to_whole_units_but_not_amounts_at_another(
    tmp_path, net, tax, named, rate
):
    entry = from_file(tmp_path, net, tax, int(net) + int(tax), tax_items=f"code:VAT {named}%")
    assert prices(entry)[0][2] == rate


@given(
    gross=st.integers(1, 99_999),
    quantity=st.integers(1, 9),
    rate=st.sampled_from(["7", "8.1", "8.25", "14.975", "19", "25.5"]),
    inclusive=st.booleans(),
)
def test_a_named_rate_and_the_total_survive_any_price(gross, quantity, rate, inclusive):
    total = Decimal(gross * quantity) / 100
    net = round(total / (1 + Decimal(rate) / 100), 2)
    entry = from_api(
        prices_include_tax=inclusive,
        total=str(total),
        line_items=[line(str(net), str(total - net), 1, quantity=quantity)],
        tax_lines=[tax_line(1, float(rate), str(total - net))],
    )

    assert bill_of(entry.record).total.major == total
    assert total == net or {each[2] for each in prices(entry)} == {rate}


def shown(key, value, label=None, text=None):
    return {"key": key, "value": value, "display_key": label or key, "display_value": text or value}


def test_options_arrive_as_the_shop_shows_them():
    meta = [
        shown("pa_grind", "espresso-moka", "Grind size", "Espresso &amp; Moka"),
        shown("Card", "<3", text="Salt&notes\n&lt;3 &quot;x&quot;"),
        shown("Extra", "Oat"),
        shown("Extra", "Soy"),
        shown("_reduced_stock", "1"),
        shown("Backordered", "2"),
        shown("Picks", {"a": 1}),
        shown("Letter", "x" * 300),
    ]
    entry = from_api(line_items=[line("8.39", "1.60", 1, meta_data=meta)])

    assert bill_of(entry.record).lines[0].options == {
        "Grind size": "Espresso & Moka",
        "Card": 'Salt&notes <3 "x"',
        "Extra": "Oat, Soy",
        "Letter": "x" * 255,
    }
    assert "'Picks' is not text" in said(entry) and "'Letter' is cut" in said(entry)


def test_a_files_options_keep_their_own_plus_and_equals_signs(tmp_path):
    meta = "pa_grind=fine+Card=Tom &amp Jerry 1+1=2+Milk=Oat + soy+Book=C+++_hidden=a+b+Empty="
    entry = from_file(tmp_path, "8.39", "1.60", "9.99", meta=meta)

    assert entry.record.terms.lines[0].options == {
        "Grind": "fine",
        "Card": "Tom & Jerry 1+1=2",
        "Milk": "Oat + soy",
        "Book": "C++",
    }


def test_a_pickup_point_stays_on_the_shipping_line():
    meta = [shown("Artikel", "Coffee &times; 2"), shown("pickup_location", "Depot")]
    pickup = {"method_title": "Pickup", "method_id": "pickup_location", "instance_id": "0"}
    entry = from_api(
        shipping_lines=[pickup | {"meta_data": meta}], shipping_total="0", shipping_tax="0"
    )

    shipping = entry.record.terms.shipping
    assert (shipping.product_id, shipping.options) == (
        "pickup_location",
        {"pickup_location": "Depot"},
    )


@pytest.mark.parametrize(
    ("method", "by"),
    [("cod", "cash_on_delivery"), ("cheque", "cheque"), ("bacs", "transfer"), ("manual", None)],
)
def test_a_manual_method_says_how_it_is_paid(tmp_path, method, by):
    in_file = read_row(tmp_path, woo_row(payment_method=method))
    for entry in (in_file, from_api(payment_method=method)):
        assert entry.record.payment_method.by == by


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"customer_note": "Ring twice"}, "note will not be on its orders"),
        ({"meta_data": [shown("_billing_vat_number", "DE1")]}, "'_billing_vat_number' will not"),
        ({"meta_data": [shown("Delivery day", "Friday")]}, "'Delivery day' will not"),
        ({"meta_data": [shown("_recipient_user", "7")]}, "it is a gift"),
        (
            {"line_items": [line("8.39", "1.60", 1, meta_data=[shown("_bundled_by", "a")])]},
            "outside its bundle",
        ),
        (
            {"shipping_lines": [{"method_title": "A"}, {"method_title": "B"}]}
            | {"shipping_total": "0", "shipping_tax": "0"},
            "2 shipping lines become one",
        ),
    ],
)
def test_what_stays_behind_is_named(changes, words):
    [warning] = from_api(**changes).warnings
    assert words in warning.message


def test_half_a_kilo_is_refused():
    entry = from_api(line_items=[line("8.39", "1.60", 1, quantity=0.5)])
    assert "not a whole number" in entry.refusal.message


DUE = datetime(2027, 1, 31, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    ("period", "renewal", "hours_left", "payments"),
    [
        ("month", DUE.replace(month=3), 22, 2),
        ("month", DUE.replace(month=3), 23, 3),
        ("month", DUE.replace(month=3), 0, 2),
        ("month", DUE.replace(year=2030, month=4, day=30), 1, 39),
        ("week", DUE + timedelta(weeks=1), 1, 1),
        ("day", DUE + timedelta(days=5), 22, 5),
        # The shop has scheduled this one already, and bills it.
        ("month", DUE, 1, 1),
    ],
)
def test_no_later_renewal_is_billed_within_23_hours_of_the_end(
    tmp_path, period, renewal, hours_left, payments
):
    end = renewal + timedelta(hours=hours_left)
    in_file = read_row(
        tmp_path, woo_row(billing_period=period, next_payment_date=DUE, end_date=end)
    )
    dates = {"next_payment_date_gmt": DUE.isoformat(), "end_date_gmt": end.isoformat()}

    for entry in (in_file, from_api(billing_period=period, **dates)):
        assert len(forecast_of(entry.record, 50)) == payments
