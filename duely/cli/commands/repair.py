"""Checking that ledger, Temporal and gateways agree, and mending it where they do not."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from duely.cli import shell

if TYPE_CHECKING:
    from rich.console import RenderableType

    from duely.operations.services import Services
    from duely.operations.upkeep.differences import Difference
    from duely.operations.upkeep.verify import Report

app = typer.Typer(rich_help_panel=shell.Panel.OPERATE)

Days = Annotated[
    int, typer.Option(min=0, max=36_600, help="Ask the gateways about attempts this recent.")
]
MOST_SHOWN = 200


@app.command()
def verify(days: Days = 35) -> None:
    """Compare the ledger, Temporal and the gateways. Exits 1 on any difference."""
    report = shell.run(lambda services: _verify(services, days))
    shell.emit({"ok": not report.differences, **dict(report)}, lambda: _findings(report))
    if report.differences:
        raise typer.Exit(1)


@app.command()
def repair(
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Make this Temporal namespace the ledger's own.")
    ] = False,
    restored: Annotated[
        bool, typer.Option("--restored", help="The ledger is from a backup: reconcile all.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="At a terminal, do not ask.")] = False,
    days: Days = 35,
) -> None:
    """Show what is safe to mend, and mend it. Exits 1 if something is left for a person."""
    from duely.operations.upkeep import repair as mending
    from duely.operations.upkeep.differences import Fix
    from duely.operations.upkeep.guards import stop_for_restore

    async def work(services: "Services") -> tuple[list["Difference"], list["Difference"]]:
        if restored and not dry_run:
            await stop_for_restore(services)
        found = (await _verify(services, days)).differences
        if restored:
            found = [mending.DECLARED_RESTORE, *found]
        planned = mending.plan(found, adopt=adopt)
        if found:
            shell.console(stderr=True).print(_table(found))
        if planned and not dry_run:
            if sys.stdin.isatty() and not yes:
                typer.confirm(f"Mend {len(planned)} of these?", abort=True, err=True)
            with shell.progress("Repairing") as progress:
                await mending.repair(services, planned, progress)
        return planned, [each for each in found if not planned or each.fix in (None, Fix.TERMINATE)]

    planned, left = shell.run(work)
    words = f"{len(planned)} {'would be ' if dry_run else ''}mended, {len(left)} left for you."
    result = {"dry_run": dry_run, "mended": planned, "left": left}
    shell.emit(result, words if planned or left else "Nothing needs mending.")
    if left:
        raise typer.Exit(1)


async def _verify(services: "Services", days: int) -> "Report":
    from duely.operations.upkeep.verify import verify

    with shell.progress("Verifying") as progress:
        return await verify(services, progress, days)


def _findings(report: "Report") -> "RenderableType":
    from rich.console import Group

    lines = [
        f"Checked {report.subscriptions} subscriptions and {report.attempts_checked} attempts."
    ]
    lines += [
        f"{name} could not be asked about {count} attempts."
        for name, count in report.attempts_unchecked.items()
    ]
    if not report.differences:
        return "\n".join([*lines, "Everything agrees."])
    return Group(_table(report.differences), "", *lines, f"{len(report.differences)} differences.")


def _table(differences: Sequence["Difference"]) -> "RenderableType":
    rows: list[tuple[str | None, ...]] = [
        (
            each.subscription,
            each.message,
            each.fix.words if each.fix else "Nothing: it takes a person",
        )
        for each in differences[:MOST_SHOWN]
    ]
    if len(differences) > MOST_SHOWN:
        rows.append((None, f"And {len(differences) - MOST_SHOWN} more, which --json lists", None))
    return shell.table(["Subscription", "Difference", "What repair does"], rows)
