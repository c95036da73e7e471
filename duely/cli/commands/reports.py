"""Reports, and the files for month-end."""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Annotated

import typer

from duely.cli import shell

if TYPE_CHECKING:
    from rich.console import RenderableType

    from duely.operations.office.reports import CurrencyReport, Report
    from duely.operations.services import Services

app = typer.Typer(rich_help_panel=shell.Panel.OPERATE)

Since = Annotated[str | None, typer.Option(metavar="DATE", help="The first day, as 2027-01-01.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="The last day, which is included.")]


class SheetName(StrEnum):
    ORDERS = auto()
    PAYMENTS = auto()
    REFUNDS = auto()
    TAX = auto()


@app.command()
def report(
    since: Since = None,
    until: Until = None,
    refresh: Annotated[
        bool,
        typer.Option("--refresh-forecast", help="Work it out now. A large book takes minutes."),
    ] = False,
) -> None:
    """Show recurring revenue, churn, recovery, declines and the next 90 days."""
    from rich.console import Group

    from duely.billing.errors import checked
    from duely.operations.office import forecasts, reports

    dates = checked(reports.Dates, {"since": since, "until": until})

    async def read(services: "Services") -> "Report":
        if refresh:
            await forecasts.refresh(services)
        return await reports.report(services, dates)

    found = shell.run(read)
    shell.emit(found, lambda: Group(*_described(found)))


@app.command("month-end")
def month_end(
    sheet: SheetName,
    since: Since = None,
    until: Until = None,
    timezone: Annotated[str, typer.Option(help="The zone in which days begin.")] = "UTC",
) -> None:
    """Print CSV for the books. Without dates, it covers last month."""
    from duely.billing.errors import checked
    from duely.operations.office.month_end import Sheet, csv_of, records_of
    from duely.operations.office.periods import Period

    last_month = dict(Period.month_before(datetime.now(UTC).date()))
    dates = {"since": since, "until": until} if since or until else last_month
    period = checked(Period, dates | {"timezone": timezone})

    async def write(services: "Services") -> None:
        async for piece in csv_of(services, Sheet(sheet), period):
            sys.stdout.write(piece)

    async def write_json(services: "Services") -> None:
        before = "["
        async for record in records_of(services, Sheet(sheet), period):
            sys.stdout.write(before + shell.to_json(record))
            before = ",\n"
        print("[]" if before == "[" else "]")

    shell.run(write_json if shell.wants_json.get() else write)


def _described(found: "Report") -> Iterator["RenderableType"]:
    from rich.text import Text

    yield f"From {found.since} to {found.until}" if found.currencies else "Nothing is billed yet."
    for currency, figures in found.currencies.items():
        paying = found.subscribers[currency]
        yield Text(f"\nMRR {found.mrr[currency]} {currency} from {paying} paying", "bold")
        for table in _tables(figures):
            yield from ("", table)
    if found.forecast is None:
        yield "\nNo worker has worked out the forecast yet; --refresh-forecast does it now."
    elif found.forecast.currencies:
        yield Text(f"\nNext 90 days, as of {found.forecast.computed_at:%Y-%m-%d %H:%M} UTC", "bold")
        for currency, expected in found.forecast.currencies.items():
            yield f"{expected.amount} {currency} in {expected.cycles} cycles"


def _tables(figures: "CurrencyReport") -> Iterator["RenderableType"]:
    months = figures.months
    kinds = [kind for kind in months[0].movements if any(m.movements[kind] for m in months)]
    moved = [f">{kind.replace('_', ' ').capitalize()}" for kind in kinds]
    yield shell.table(
        ["Month", *moved, ">MRR", ">Voluntary %", ">Involuntary %"],
        (
            (
                m.month,
                *(m.movements[kind] or None for kind in kinds),
                *(m.closing_mrr, m.voluntary_churn.percent, m.involuntary_churn.percent),
            )
            for m in months
        ),
    )
    if classes := figures.recovery_by_class.items():
        yield shell.table(
            ["First decline", ">Cycles", ">Recovered", ">Amount", ">%"],
            ((kind, r.cycles, r.recovered, r.recovered_amount, r.percent) for kind, r in classes),
        )
    if retries := figures.recovery_by_retry:
        yield shell.table(
            ["Retry", ">Attempts", ">Paid", ">Amount", ">%"],
            (
                (r.retry or "on request", r.attempts, r.recovered, r.recovered_amount, r.percent)
                for r in retries
            ),
        )
    if gateways := figures.declines_by_gateway.items():
        yield shell.table(
            ["Gateway", ">Attempts", ">Declined", ">%"],
            ((name, row.attempts, row.declined, row.percent) for name, row in gateways),
        )
