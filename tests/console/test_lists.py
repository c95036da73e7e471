"""One ledger of awkward lives up to 20 May 2027, as the lists and the figures tell them."""

import asyncio
import csv
import html
import io
import re

import pytest
from playwright.async_api import expect

from duely.operations.reports import figures
from tests.console.conftest import desk_at, text_of
from tests.support.cli import run_cli
from tests.support.signups import SOFT, STOLEN, card
from tests.support.storefront import open_storefront

LONG = "Kaffeespezialitätenüberraschungsabonnement" * 3
PAGES = ("", "/subscriptions", "/renewals", "/dunning", "/upcoming", "/alerts", "/reports")


async def until(story, day):
    await story.advance(to=f"2027-{day}T12:00:00Z")


async def declined_once(story, token=SOFT):
    await story.sandbox("/_script", tokens=[token])


async def refund(story, cycle, amount, **how):
    await story.refund(cycle, amount, **how)
    await story.shown_when(lambda view: view.cycles[cycle - 1].refunds[-1].status == "succeeded")


# Each life is in a currency to itself, unless it is counted with others.


async def moves_to_adyen(shop):
    """Its cycles fall due at 08:00 in Auckland, which in UTC is the day before."""
    start = {"start_at": "2027-03-01T08:00:00+13:00", "timezone": "Pacific/Auckland"}
    customer = {"id": "kiwi", "email": f"{'kiwi' * 15}@example.com", "name": LONG}
    lines = [{"name": LONG, "unit_price": "20.00"}]
    story = await shop.subscribe(id="kiwi", currency="NZD", customer=customer, lines=lines, **start)
    await story.set_method(card("sandbox_paid", "adyen"))
    await until(story, "05-20")
    await refund(story, 1, "20.00")
    await story.skip()
    return story


async def west_of_utc(shop):
    start = {"start_at": "2027-03-01T20:00:00-10:00", "timezone": "Pacific/Honolulu"}
    story = await shop.subscribe(id="aloha", currency="USD", **start)
    await refund(story, 1, "5.00")
    await story.pause("2027-06-15T20:00:00-10:00")
    return story


async def pays_no_transfer(shop):
    story = await shop.subscribe(id="late", currency="CHF", payment_method={"gateway": "manual"})
    await until(story, "05-20")
    return story


async def renews_early_in_vain(shop):
    story = await shop.subscribe(id="early", currency="GBP")
    await until(story, "03-20")
    await declined_once(story)
    await story.command("renew_now")
    await until(story, "04-20")
    return story


async def signs_up_at_the_second_try(shop):
    story = await shop.subscribe(SOFT, id="second_try", currency="GBP")
    await story.set_method(card())
    return story


async def is_barred_early_and_recovers(shop):
    story = await shop.subscribe(id="barred", currency="SEK")
    await until(story, "03-20")
    await declined_once(story, STOLEN)
    await story.command("renew_now")
    await until(story, "04-02")
    await story.set_method(card("pm_card_mastercard"))
    return story


async def is_declined_early_and_on_time(shop):
    story = await shop.subscribe(id="twice", currency="DKK")
    await until(story, "03-20")
    await story.sandbox("/_script", tokens=[SOFT] * 2)
    await story.command("renew_now")
    await until(story, "04-20")
    await declined_once(story)
    await until(story, "05-01")
    return story


async def lapses_returns_and_leaves(shop):
    story = await shop.subscribe(id="veteran", currency="NOK")
    await declined_once(story, STOLEN)
    await until(story, "04-25")
    assert (await story.show()).status == "on_hold"
    await story.mark_paid()
    await story.cancel(now=True)
    return story


async def comes_and_goes(shop):
    story = await shop.subscribe(id="visitor", currency="NOK", start_at="2027-04-05T09:00:00Z")
    await story.cancel(now=True)
    return story


async def has_a_refund_recovered(shop):
    """April's 0.60 is its own 0.30 and March's, which was too small to charge."""
    lines = [{"name": "Stamp", "unit_price": "0.25", "tax_rate": "20"}]
    story = await shop.subscribe(id="stamp", lines=lines, billing_address={"country": "FR"})
    await until(story, "04-02")
    await refund(story, 2, "0.30")
    await refund(story, 2, "0.12", outside=True)
    await story.pause()
    await until(story, "05-02")
    await story.sandbox("/_fail_refund")
    await story.shown_when(lambda view: view.cycles[1].refunds[0].status == "failed")
    return story


LIVES = (
    *(moves_to_adyen, west_of_utc, pays_no_transfer, has_a_refund_recovered),
    *(renews_early_in_vain, signs_up_at_the_second_try, is_barred_early_and_recovers),
    *(is_declined_early_and_on_time, lapses_returns_and_leaves, comes_and_goes),
)


@pytest.fixture(scope="module")
async def book(temporal, tmp_path_factory):
    async with open_storefront(temporal, tmp_path_factory.mktemp("lists")) as shop:
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        stories = await asyncio.gather(*(life(shop) for life in LIVES))
        shop.stories = {story.id: story for story in stories}
        yield shop


@pytest.fixture
async def viewer(book):
    async with desk_at(book, "viewer") as desk:
        yield desk


@pytest.fixture(scope="module")
async def report(book):
    return (await figures.report(book.services, figures.Dates(since="2027-03-01"))).currencies


async def rows(desk, path, **query):
    response = (await desk.http.get(f"/console{path}", params=query)).raise_for_status()
    found = re.findall(r"<tr>(.*?)(?=<tr>|</table>)", response.text, re.S)[1:]
    return [" ".join(re.sub(r"<[^>]+>", " ", row).split()) for row in found]


async def test_renewals_are_filtered_by_the_gateway_and_the_day_that_they_show(viewer):
    [march] = await rows(viewer, "/renewals", currency="NZD", gateway="stripe")
    assert march.startswith("1 Mar 2027, 08:00") and "kiwi 1 Refunded Stripe" in march
    later = await rows(viewer, "/renewals", gateway="adyen")
    assert [row[:10] for row in later] == ["1 May 2027", "1 Apr 2027"]
    by_hand = await rows(viewer, "/renewals", gateway="manual")
    assert len(by_hand) == 4
    assert re.search("veteran 2 Paid Manual .* stolen_card at Stripe", " ".join(by_hand))

    first = await rows(viewer, "/renewals", since="2027-03-01", until="2027-03-01")
    assert len(first) == len(LIVES) - 1
    assert "aloha 1 Part refunded" in first[0] and "kiwi" in first[-1]
    assert await rows(viewer, "/renewals", until="2027-02-28") == []
    assert await rows(viewer, "/renewals", since="2027-03-02", until="2027-03-30") == []


async def test_the_lists_show_all_that_is_owed_and_the_payment_that_then_comes(book, viewer):
    twice, late = await rows(viewer, "/dunning")
    assert "late Active 1 Mar 2027 3 cycles A manual payment is overdue" in late
    assert late.endswith("CHF60.00")
    assert twice.endswith("DKK20.00 2 May 2027, 09:00 DKK20.00")
    assert await rows(viewer, "/dunning", status="manual_payment_overdue") == [late]
    assert await rows(viewer, "/dunning", status="past_due") == [twice]
    assert "1 late with a manual payment" in await viewer.text("")

    listed = await rows(viewer, "/subscriptions")
    [aloha], [kiwi], [owing] = ([r for r in listed if w in r] for w in ("aloha", "kiwi", "CHF60"))
    assert "late" in owing
    assert "Skip cycle 4 1 Jun 2027, 08:00 NZ$20.00 1 Jul 2027, 08:00" in kiwi
    assert "$20.00 15 Jun 2027, 20:00" in aloha


def test_only_what_was_in_dunning_is_recovered(report):
    def recovery(currency):
        found = report[currency]
        return (
            {kind: (row.cycles, row.recovered) for kind, row in found.recovery_by_class.items()},
            [(row.retry, row.attempts, row.recovered) for row in found.recovery_by_retry],
        )

    assert report["GBP"].declines_by_gateway["stripe"].declined == 2
    assert recovery("GBP") == ({}, [])
    assert recovery("SEK") == ({"hard": (1, 1)}, [(None, 1, 1)])
    assert recovery("DKK") == ({"soft": (2, 1)}, [(1, 1, 1)])


def test_churn_counts_once_each_who_was_there_as_the_month_began(report):
    april = report["NOK"].months[1]
    assert (april.opening_subscribers, april.closing_subscribers) == (1, 0)
    assert (april.movements["voluntary_churn"], april.movements["involuntary_churn"]) == (-40, -20)
    assert (april.voluntary_churn.subscribers, april.voluntary_churn.percent) == (1, 100)
    assert (april.involuntary_churn.subscribers, april.involuntary_churn.percent) == (0, 0)


async def test_a_recovered_refund_is_a_row_with_no_amount_and_its_tax(book):
    async def cells(sheet, month, columns, **wanted):
        days = ("--since", f"2027-{month}-01", "--until", f"2027-{month}-30")
        out = (await run_cli(book, "month-end", sheet, *days)).out
        found = (r for r in csv.DictReader(io.StringIO(out)) if wanted.items() <= r.items())
        return [" ".join(row[name] for name in columns.split()) for row in found]

    assert await book.stories["stamp"].amounts_paid() == ["0.60"]
    refunds = {"columns": "kind status amount tax", "subscription": "stamp"}
    tax = {"columns": "refunded refunded_tax", "country": "FR"}
    assert await cells("refunds", "04", **refunds) == [
        "refund succeeded 0.30 0.05",
        "refund succeeded 0.12 0.00",
    ]
    assert await cells("tax", "04", **tax) == ["0.30 0.05"]
    assert await cells("refunds", "05", **refunds) == [
        "refund_failed failed -0.30 -0.05",
        "refund_recovered succeeded 0.00 0.02",
    ]
    assert await cells("tax", "05", **tax) == ["-0.18 -0.03"]


@pytest.mark.parametrize(
    ("path", "query", "error"),
    [
        ("/subscriptions", {"q": "ada", "status": "activ"}, "“Status”: must be one of those in"),
        ("/subscriptions", {"q": "x" * 256}, "“Search”: must be one line of 255 characters"),
        ("/renewals", {"since": "31.3.2027", "currency": "nzd"}, "“From”: must be a date such as"),
        ("/renewals", {"currency": "EU", "until": "<b>"}, "code such as EUR. “Until”: must be a"),
        ("/renewals", {"since": "2027-04-01", "until": "2027-03-01"}, "must not be before “From”"),
        ("/renewals", {"gateway": "strpie"}, "“Gateway”: must be one of adyen, stripe, manual"),
        ("/dunning", {"status": "active"}, "“Status”: must be one of those in its list"),
        ("/upcoming", {"since": "soon", "until": "2027-06-01"}, "“From”: must be a date"),
        ("/reports", {"since": "2001-01-01", "currency": "GBP"}, "“From”: a report covers 10"),
        ("/reports", {"currency": "XYZ", "since": "2027-03-01"}, "“Currency”: there are figures"),
        ("/month-end", {"until": "2027-02-30"}, "“Until”: must be a date"),
        (
            "/month-end/tax",
            {"since": "2027-03-01", "until": "2027-03-31", "timezone": "Berlin"},
            "“Time zone”: must be an IANA time zone",
        ),
    ],
)
async def test_a_mistyped_filter_keeps_its_form_and_is_named(viewer, path, query, error):
    response = await viewer.http.get(f"/console{path}", params=query)

    assert (response.status_code, 'class="filters"' in response.text) == (400, True)
    assert error in text_of(response)
    for typed in map(re.escape, map(html.escape, query.values())):
        assert re.search(f'value="{typed}"|<option selected>{typed}<', response.text), typed


async def test_a_mistyped_address_keeps_every_list(viewer):
    for path in PAGES[1:-1]:
        for query, error in (("page=0", "“Page”: must be a number"), ("pgae=2", "called “pgae”")):
            response = await viewer.http.get(f"/console{path}?{query}")
            assert (response.status_code, "<nav" in response.text) == (400, True), path
            assert error in text_of(response), path


async def test_every_list_and_report_fits_a_phone(book, viewer, page):
    home = f"{book.settings.web.base_url}/console"
    cookie = {"name": "duely_console", "value": viewer.http.cookies["duely_console"], "url": home}
    await page.context.add_cookies([cookie])
    for path in (*PAGES, "/month-end", "/subscriptions/kiwi", "/renewals?since=31.3.2027"):
        await page.goto(home + path)
        # A report's table of figures may scroll by itself.
        parts = page.locator("html" if path == "/reports" else "html, section")
        over = await parts.evaluate_all("all => all.map(e => e.scrollWidth - e.clientWidth)")
        assert not any(over), path
    await expect(page.get_by_label("From")).to_have_value("31.3.2027")
