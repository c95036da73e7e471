"""Moving subscribers in from another system, and out again."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from duely.cli import shell

if TYPE_CHECKING:
    from rich.console import RenderableType

    from duely.imports.entries import Remark
    from duely.operations.moving.activate import ActivationReport
    from duely.operations.moving.import_report import ImportReport
    from duely.operations.services import Services

app = typer.Typer(rich_help_panel=shell.Panel.SET_UP)

_MOST_SHOWN = 200
_MOST_NAMED = 8
_OWNER_ONLY = 0o600

DryRun = Annotated[bool, typer.Option("--dry-run", help="Report only, and change nothing.")]


@app.command("import")
def import_(
    file: Annotated[
        Path | None,
        typer.Argument(help="WooCommerce's export or Duely's own: CSV, xlsx or JSON Lines."),
    ] = None,
    source: Annotated[
        Literal["woocommerce", "stripe"] | None,
        typer.Option("--from", help="Read this system's API instead of a file."),
    ] = None,
    dry_run: DryRun = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Update subscriptions that are still dormant.")
    ] = False,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read 01/02/2027.")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's text encoding.")] = "utf-8",
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=GATEWAY:TOKEN_KEY[:CUSTOMER_KEY]",
            help="Where a WooCommerce payment method keeps its token; or NAME=manual.",
        ),
    ] = None,
) -> None:
    """Read another system's subscriptions. They charge nothing until you activate them."""
    from duely.billing.errors import InvalidInput
    from duely.imports.files import FileOptions
    from duely.imports.woocommerce_methods import read_override
    from duely.operations.moving.import_subscriptions import (
        ImportOptions,
        import_file,
        import_from_api,
    )

    methods = dict(map(read_override, method or []))
    reading = FileOptions(encoding=encoding, dates=dates, decimal=decimal, methods=methods)
    with _progress_bar("Checking" if dry_run else "Importing") as on_progress:
        options = ImportOptions(
            dry_run=dry_run, refresh=refresh, actor=shell.actor(), on_progress=on_progress
        )
        if file and not source:
            report = shell.run(lambda services: import_file(services, file, reading, options))
        elif source and not file:
            report = shell.run(lambda services: import_from_api(services, source, methods, options))
        else:
            raise InvalidInput("Give either a file or --from")
    shell.emit(report, lambda: _together(_import_parts(report)))
    raise typer.Exit(1 if report.refused else 0)


@app.command()
def activate(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="By default, every dormant one.")
    ] = None,
    stop_old_system: Annotated[
        bool,
        typer.Option("--stop-old-system", help="Stop each one in WooCommerce or Stripe Billing."),
    ] = False,
    old_system_stopped: Annotated[
        bool,
        typer.Option("--old-system-stopped", help="Your word for it, where Duely cannot ask."),
    ] = False,
    past_due: Annotated[
        Literal["charge", "skip"] | None,
        typer.Option(help="Where the next date has passed: bill from now, or wait for the next."),
    ] = None,
    include_due_soon: Annotated[
        bool, typer.Option("--include-due-soon", help="Take those due within a day as well.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Take over the billing of imported subscriptions."""
    from duely.operations.moving.activate import activate
    from duely.operations.moving.handover import Choices

    choices = Choices(
        past_due=past_due,
        old_system_stopped=old_system_stopped,
        stop_old_system=stop_old_system,
        include_due_soon=include_due_soon,
        dry_run=dry_run,
    )
    with _progress_bar("Checking" if dry_run else "Activating") as progress:
        report = shell.run(
            lambda services: activate(
                services,
                choices,
                ids=ids or (),
                limit=limit,
                actor=shell.actor(),
                on_progress=progress,
            )
        )
    shell.emit(report, lambda: _together(_activation_parts(report)))
    raise typer.Exit(1 if report.left_out else 0)


@app.command()
def export(
    file: Annotated[str, typer.Argument(help="Where to write; - for standard output.")] = "-",
    format: Annotated[
        Literal["csv", "jsonl"] | None,
        typer.Option(help="By default CSV for a .csv file, and otherwise JSON Lines."),
    ] = None,
) -> None:
    """Write every subscription, with its token, in a form that `import` reads."""
    from duely.billing.errors import InvalidInput
    from duely.operations.moving.export_subscriptions import export

    path = Path(file)
    chosen = format or ("csv" if path.suffix.lower() == ".csv" else "jsonl")
    if file == "-":
        shell.run(lambda services: export(services, sys.stdout, chosen))
        return

    async def to_file(services: "Services") -> int:
        # Excel takes CSV for UTF-8 only after a byte-order mark.
        encoding = "utf-8-sig" if chosen == "csv" else "utf-8"
        path.touch(_OWNER_ONLY)
        with path.open("w", encoding=encoding, newline="") as stream:
            return await export(services, stream, chosen)

    try:
        count = shell.run(to_file)
    except OSError as error:
        raise InvalidInput(f"{file} cannot be written: {error.strerror}") from None
    shell.emit({"exported": count, "file": file}, f"Exported {count:,} to {file}.")


@contextmanager
def _progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    console = shell.console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _together(parts: Iterator["RenderableType"]) -> "RenderableType":
    from rich.console import Group

    return Group(*parts)


def _import_parts(report: "ImportReport") -> Iterator["RenderableType"]:
    if rows := report.rows:
        headings = [">Row", "ID", "Result", "Status", "Gateway", ">Total", "", "Next date"]
        cells = (
            (r.row, r.id, r.result, r.status, r.gateway, r.total, r.currency, _day(r.next_due_at))
            for r in rows[:_MOST_SHOWN]
        )
        yield from (shell.table(headings, cells), _rest(rows))
    for title, remarks in (("Warning", report.warnings), ("Refused", report.refused)):
        if remarks:
            yield from (_remarks(title, remarks), _rest(remarks))
    verb = "Would import" if report.dry_run else "Imported"
    refreshed = f", {report.refreshed:,} refreshed" if report.refreshed else ""
    counts = f"{report.unchanged:,} unchanged, {len(report.refused):,} refused"
    yield f"{verb} {report.imported:,}{refreshed}; {counts}."
    for title, tally in (("By status", report.by_status), ("By gateway", report.by_gateway)):
        if tally:
            yield f"{title}: " + ", ".join(f"{n:,} {name}" for name, n in tally.most_common())
    for currency, due in (report.next_30_days or {}).items():
        yield (
            f"Next 30 days: {due.charged} {currency} in {due.charges:,} charges, "
            f"{due.ordered} {currency} in {due.manual_orders:,} manual orders"
        )
    if report.next_30_days == {}:
        yield "Next 30 days: nothing falls due"
    if report.dates_passed:
        yield f"Next date in the past: {report.dates_passed:,}, which activation will ask about"
    if report.dry_run:
        yield "This was a dry run, and nothing is stored."
    elif report.imported:
        yield "Nothing is billed until you run `duely activate`."


def _remarks(title: str, remarks: Sequence["Remark"]) -> "RenderableType":
    cells = ((remark.row, remark.column, remark.message) for remark in remarks[:_MOST_SHOWN])
    return shell.table([">Row", "Column", title], cells)


def _rest(items: Sequence[object]) -> str:
    hidden = len(items) - _MOST_SHOWN
    return f"... and {hidden:,} more, which --json lists.\n" if hidden > 0 else ""


def _day(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else None


def _activation_parts(report: "ActivationReport") -> Iterator["RenderableType"]:
    by_cause: dict[str, list[str]] = defaultdict(list)
    for left in report.left_out:
        by_cause[left.message].append(left.id)
    for message, ids in by_cause.items():
        more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
        yield f"{', '.join(ids[:_MOST_NAMED])}{more}\n  {message}"
    verb = "Would activate" if report.dry_run else "Activated"
    yield f"{verb} {report.activated:,}; {len(report.left_out):,} left dormant."
    if report.waiting:
        yield f"Waiting for a worker: {report.waiting:,}. Is `duely worker` running?"
    if report.unchecked_tokens:
        yield f"Tokens that their gateway has no way to check: {report.unchecked_tokens:,}."
