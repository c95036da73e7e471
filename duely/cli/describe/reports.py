"""The report as a person reads it."""

from collections.abc import Iterator

from rich.console import RenderableType, group
from rich.text import Text

from duely.cli import output
from duely.operations.reports.figures import CurrencyReport, Report


@group()
def describe_report(found: Report) -> Iterator[RenderableType]:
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
            yield f"{expected.amount} {currency} in {output.counted(expected.cycles, 'cycle')}"


def _tables(figures: CurrencyReport) -> Iterator[RenderableType]:
    months = figures.months
    kinds = [kind for kind in months[0].movements if any(m.movements[kind] for m in months)]
    moved = [f">{kind.replace('_', ' ').capitalize()}" for kind in kinds]
    yield output.table(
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
        yield output.table(
            ["First decline", ">Cycles", ">Recovered", ">Amount", ">%"],
            ((kind, r.cycles, r.recovered, r.recovered_amount, r.percent) for kind, r in classes),
        )
    if retries := figures.recovery_by_retry:
        yield output.table(
            ["Retry", ">Attempts", ">Paid", ">Amount", ">%"],
            (
                (r.retry or "on request", r.attempts, r.recovered, r.recovered_amount, r.percent)
                for r in retries
            ),
        )
    if gateways := figures.declines_by_gateway.items():
        yield output.table(
            ["Gateway", ">Attempts", ">Declined", ">%"],
            ((name, row.attempts, row.declined, row.percent) for name, row in gateways),
        )
