"""A file with its own names for the columns."""

import pytest

from duely.billing.errors import InvalidInput
from duely.imports.files import FileOptions, read_file
from tests.imports.exports import NOW, as_csv, entries_of, woo_row, written
from tests.support.cli import run_cli

CLUB = (
    "Mitglieder 2027\n"
    "E-Mail;Name;Währung;Takt;Preis = brutto;gateway;Fällig;id\n"
    "ada@example.com;Club;EUR;1 month;9,99;manual;23.02.2037;a b\n"
    "bob@example.com;Club;EUR;1 month;viel;manual;23.02.2037;c d\n"
)
NAMES = ["email=e-mail", "item=Name", "currency=Währung", "interval=Takt"]
NAMES += ["unit_price=Preis = brutto", "Fällig=next_due_at", "id=Takt"]


def test_each_column_is_read_under_the_heading_that_is_given_for_it(tmp_path):
    names = [*NAMES[:-1], "id=Name", "sku=Name"]
    ada, bob = entries_of(written(tmp_path, CLUB), columns=names)

    record, [line] = ada.record, ada.record.terms.lines
    assert (record.id, line.name, line.sku, str(line.unit_price)) == (
        "Club",
        "Club",
        "Club",
        "9.99",
    )
    assert (record.customer.email, record.customer.name) == ("ada@example.com", None)
    assert (bob.refusal.row, bob.refusal.column) == (4, "Preis = brutto")


def test_a_woocommerce_export_with_renamed_columns_says_what_it_passes_over(tmp_path):
    row = woo_row()
    other = {"order_total": "Total", "order_items": "Goods"}
    path = written(tmp_path, as_csv({other.get(name, name): cell for name, cell in row.items()}))

    [ignored] = read_file(path, FileOptions(columns=["order_total=Total"]), NOW).warnings
    [entry] = entries_of(path, columns=["order_total=Total", "order_items=Goods"])

    assert ignored.column == "goods" and "--column" in ignored.message
    assert entry.record == entries_of(written(tmp_path, as_csv(row)))[0].record


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([], "give each as --column"),
        (NAMES[:3], "lacks interval, unit_price, next_due_at"),
        (["email"], "write NAME=HEADING"),
        (["emial=Post"], "no column 'emial'; did you mean 'email'"),
        ([*NAMES, "sku=Tackt"], "row 2 has no 'Tackt'; did you mean 'takt'"),
        ([*NAMES, "email=Name"], "email is given twice"),
        ([*NAMES, "order_total=Name"], "order_total is none of those"),
    ],
)
def test_a_mapping_that_cannot_work_says_why(tmp_path, names, words):
    with pytest.raises(InvalidInput, match=words):
        entries_of(written(tmp_path, CLUB), columns=names)


def test_json_lines_have_no_columns(tmp_path):
    with pytest.raises(InvalidInput, match="has no columns"):
        entries_of(written(tmp_path, "{}"), columns=["id=Nr"])


async def test_the_command_takes_a_column_at_a_time(moving):
    path = written(moving.folder, CLUB.replace("a b", "club_1"))
    options = [word for name in NAMES[:-1] for word in ("--column", name)]

    report = (await run_cli(moving.stack, "import", path, *options, "--json")).json

    assert (report["imported"], report["refused"][0]["column"]) == (1, "Preis = brutto")
    assert (await moving.story("club_1").show()).customer.email == "ada@example.com"
