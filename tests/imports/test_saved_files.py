"""A file as people save it gives what the clean one gives, or a message."""

import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest

from duely.billing.errors import InvalidInput
from duely.imports import sheets
from tests.imports.exports import as_csv, entries_of, read_row, woo_row, written

ROW = woo_row(order_total="1048.70", order_items="product_id:5|name:Tea|total:1040.00|tax:3.30")
CLEAN = as_csv(ROW)
HEADER, BODY = CLEAN.split("\r\n", 1)
GERMAN = {"order_total": "1.048,70 €", "order_shipping": "4,99", "order_shipping_tax": "0,41"}


def dated(start, due, none="0"):
    return as_csv(ROW | {"start_date": start, "next_payment_date": due, "end_date": none})


def records(path, **options):
    return [entry.record or entry.refusal for entry in entries_of(path, **options)]


@pytest.fixture
def clean(tmp_path):
    [entry] = entries_of(written(tmp_path, CLEAN, "clean.csv"))
    return [entry.record]


SAVED = {
    "semicolons and decimal commas": as_csv(ROW | GERMAN, delimiter=";"),
    "tabs": as_csv(ROW, delimiter="\t"),
    "byte-order mark": f"\ufeff{CLEAN}",
    "title": f"Subscriptions, January; all\n\n{CLEAN}",
    "blank rows": f"{HEADER}\n\n,,,\n{BODY},,,\n\n",
    "header again": f"{CLEAN}{HEADER}",
    "other case": f"{HEADER.replace('_', ' ').title()}\n{BODY.replace('wc-active', 'ACTIVE')}",
    "thousands": as_csv(ROW | {"order_total": "$1,048.70"}),
    "day first": dated("23/10/2026 03:14", "03/02/2027 03:14", "00/01/1900 00:00:00"),
    "month first": dated("10/23/26 3:14 AM", "2/3/27 3:14 AM", "1/0/1900 0:00"),
    "dots": dated("23.10.2026 03:14:00", "3.2.2027 03:14:00"),
    "words": dated("23 Oct 2026 03:14", "February 3, 2027 3:14 am"),
    "offsets": dated("2026-10-23T05:14:00+02:00", "2027/02/03 03:14:00 UTC"),
}


@pytest.mark.parametrize("form", SAVED)
def test_it_reads_like_the_clean_file(tmp_path, clean, form):
    assert records(written(tmp_path, SAVED[form])) == clean


def test_a_workbook_with_typed_cells_and_a_cover_sheet(tmp_path, clean):
    book = openpyxl.Workbook()
    book.active.append(["Notes for the move"])
    sheet = book.create_sheet()
    typed = {
        name: datetime.fromisoformat(ROW[name]) for name in ("start_date", "next_payment_date")
    }
    typed |= {name: float(ROW[name]) for name in ("subscription_id", "order_total", "end_date")}
    for row in ([], ["Subscriptions"], list(ROW), list((ROW | typed).values()), ["Total"]):
        sheet.append(row)
    book.save(tmp_path / "export.xlsx")

    record, footer = records(tmp_path / "export.xlsx")
    assert [record] == clean
    assert footer.row == 5


def test_an_error_in_a_workbook_is_not_taken_for_a_blank(tmp_path):
    book = openpyxl.Workbook()
    for row in (ROW, (ROW | {"end_date": "#REF!"}).values()):
        book.active.append(list(row))
    book.save(tmp_path / "export.xlsx")

    [refusal] = records(tmp_path / "export.xlsx")
    assert (refusal.column, refusal.message[:7]) == ("end_date", "'#REF!'")


def test_a_day_and_month_that_nothing_settles_are_never_guessed(tmp_path):
    path = written(tmp_path, dated("05/10/2026 03:14", "03/02/2027 03:14"))

    [refusal] = records(path)
    assert "'05/10/2026' is ambiguous" in refusal.message and "--dates" in refusal.message
    assert [records(path, dates=order)[0].next_due_at.month for order in ("dmy", "mdy")] == [2, 3]


def test_a_file_that_mixes_both_orders_settles_neither(tmp_path):
    [refusal] = records(written(tmp_path, dated("23/10/2026", "02/23/2027")))
    assert "ambiguous" in refusal.message


def test_a_mark_that_could_be_thousands_is_never_guessed(tmp_path):
    row = woo_row(order_total="1.234", order_shipping="0", order_shipping_tax="0", order_items="5")

    assert "--decimal" in read_row(tmp_path, row).refusal.message
    for entry in (
        read_row(tmp_path, row, decimal=","),
        read_row(tmp_path, row | {"order_shipping": "0,00"}),
    ):
        assert sum(line.unit_price for line in entry.record.terms.lines) == Decimal(1234)


def test_another_encoding_has_to_be_named(tmp_path, clean):
    path = written(tmp_path, CLEAN.encode("cp1252"))

    with pytest.raises(InvalidInput, match="--encoding"):
        records(path)
    assert records(path, encoding="cp1252") == clean


@pytest.mark.parametrize("encoding", ["utf-8", "utf8", "utf-16-le"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_byte_order_mark_does_not_hide_the_first_column(tmp_path, clean, encoding, quote):
    first, rest = CLEAN.split(",", 1)
    path = written(tmp_path, f"\ufeff{quote}{first}{quote},{rest}".encode(encoding))

    assert records(path, encoding=encoding) == clean


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "no header"),
        ("colour,size\nred,3\n", "a.csv", "header that Duely knows"),
        (as_csv(woo_row(order_currency=None)), "a.csv", "lacks order_currency"),
        (f"{HEADER},order_total\n{BODY}", "a.csv", "two columns named order_total"),
        (f'{CLEAN}1,"unclosed\n', "a.csv", "not CSV"),
        ("id,Customer Email,Plan,Cancel At Period End\n", "a.csv", "--from stripe"),
        (CLEAN, "a.xlsx", "cannot be read as a workbook"),
    ],
)
def test_a_fault_of_the_whole_file_is_named_before_any_row(tmp_path, content, name, cause):
    with pytest.raises(InvalidInput, match=cause):
        records(written(tmp_path, content, name))


def test_a_row_with_too_many_cells_is_refused(tmp_path):
    [refusal] = records(written(tmp_path, CLEAN.replace("Zoë", "Zoë,,Jr")))
    assert "more cells than the header" in refusal.message


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(sheets.MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidInput, match="larger than 500 MB"):
        records(tmp_path / "huge.csv")

    monkeypatch.setattr(sheets, "MAX_UNPACKED_BYTES", sheets.MEGABYTE)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2 * sheets.MEGABYTE)
    with pytest.raises(InvalidInput, match="unpacks to more than 1 MB"):
        records(tmp_path / "packed.xlsx")
