import csv
import json

import pytest

from tests.imports.exports import Moving, entries_of, in_days, woo_row, written
from tests.support.cli import run_cli
from tests.support.signups import STOLEN

AWKWARD = {
    "customer": {"id": "007", "email": "a@example.com", "name": '=HYPERLINK("x"), Zoë'},
    "currency": "KWD",
    "lines": [
        {"name": "'Tis +1", "unit_price": "1.250", "sku": "1234567890123456", "ships": True}
        | {"options": {"Grind": '=1+1, "fine"'}},
        {"name": "Second", "unit_price": "2", "tax_rate": "5", "tax_inclusive": True},
    ],
    "shipping": {"name": "Post", "unit_price": "1", "product_id": "flat_rate:3"},
    "coupon": {"code": "half", "percent_off": "50", "renewals": "all"},
    "billing_address": {"country": "KW", "phone": "+965 555", "postcode": "01067"},
    "metadata": {"note": "@home"},
    "timezone": "Asia/Kuwait",
    "payment_method": {"gateway": "manual", "by": "cheque"},
}


async def test_an_export_imports_as_the_same_subscriptions(own_stack, temporal, tmp_path):
    from_now = {"start_at": None, "test_clock": False}
    async with own_stack() as old:
        await old.subscribe(**AWKWARD, **from_now)
        await old.subscribe(STOLEN, **from_now)
        await (await old.subscribe(**from_now)).pause(in_days(90))
        await (await old.subscribe(**from_now)).cancel()
        await (await old.subscribe(**from_now)).cancel(now=True)
        await Moving(old, tmp_path).import_rows(woo_row(subscription_status="wc-on-hold"))
        for name in ("old.jsonl", "old.csv"):
            assert (await run_cli(old, "export", tmp_path / name, "--json")).json["exported"] == 6
        assert (await Moving(old, tmp_path).import_path(tmp_path / "old.csv")).unchanged == 6

    (home := tmp_path / "new").mkdir()
    async with own_stack.func(temporal, home, with_worker=False) as new:
        report = await Moving(new, home).import_path(tmp_path / "old.csv")
        assert (report.imported, report.warnings) == (6, [])
        again = await run_cli(new, "export")

    assert [entry.record for entry in entries_of(written(home, again.out))] == [
        entry.record for entry in entries_of(tmp_path / "old.jsonl")
    ]
    [awkward] = [
        e.record for e in entries_of(tmp_path / "old.csv") if e.record.customer.id == "007"
    ]
    assert awkward.terms.lines[0].options == AWKWARD["lines"][0]["options"]
    assert (awkward.terms.shipping.product_id, awkward.payment_method.by) == (
        "flat_rate:3",
        "cheque",
    )
    with (tmp_path / "old.csv").open(encoding="utf-8-sig") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []
    assert {"'01067", "'1234567890123456"} < set(cells)
    assert (tmp_path / "old.csv").stat().st_mode & 0o077 == 0


PLAIN = "id,email,currency,interval,item,unit_price,gateway,token,next_due_at,timezone\n"


def test_a_plain_row_has_its_times_in_its_own_zone(tmp_path):
    row = "a,a@example.com,eur,2 weeks,Box,9.50,Manual,,2027-02-01 09:00,Europe/Berlin"
    [entry] = entries_of(written(tmp_path, PLAIN + row))
    assert entry.record.next_due_at.isoformat() == "2027-02-01T08:00:00+00:00"


def test_an_id_that_a_spreadsheet_gave_a_decimal_point_is_the_same_id(tmp_path):
    [entry] = entries_of(
        written(tmp_path, f"{PLAIN}12.0,a@example.com,EUR,month,A,9,manual,,2027-02-01")
    )
    assert entry.record.id == "12"


def test_a_token_that_a_spreadsheet_rounded_is_refused(tmp_path):
    row = "a,a@example.com,EUR,1 month,Box,9.50,adyen,8.41596E+15,2027-02-01,"
    [entry] = entries_of(written(tmp_path, PLAIN + row))
    assert entry.refusal.column == "token" and "rounded" in entry.refusal.message


@pytest.mark.parametrize(
    ("line", "column"),
    [("{not json", None), ("[]", None), ('{"id": 1, "id": 2}', None), ('{"id": "a b"}', "id")],
)
def test_a_bad_line_of_json_is_refused_by_its_number(tmp_path, line, column):
    good = {
        "id": "a",
        "customer": {"id": "a", "email": "a@example.com"},
        "terms": {
            "currency": "EUR",
            "interval": "month",
            "lines": [{"name": "A", "unit_price": 9.5}],
        },
        "payment_method": {"gateway": "manual"},
        "next_due_at": "2027-02-01T09:00:00Z",
    }
    first, second = entries_of(written(tmp_path, f"{json.dumps(good)}\n\n{line}\n", "a.jsonl"))
    assert first.record and (second.refusal.row, second.refusal.column) == (3, column)
