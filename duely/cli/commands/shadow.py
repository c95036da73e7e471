"""Running beside the old system before the move."""

from typing import Annotated

import typer

from duely.cli import output, shell
from duely.cli.options import Panel

app = typer.Typer(rich_help_panel=Panel.SET_UP)


@app.command()
def shadow(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="By default, every dormant one.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Leave out earlier renewals. Such as 2027-01-31T09:00:00Z.")
    ] = None,
) -> None:
    """Compare the old system's renewals with Duely's. Exits 1 on any difference."""
    from duely.billing.errors import checked
    from duely.cli.describe.shadow import describe_shadow
    from duely.operations.imports.shadow import Span, shadow

    span = checked(Span, {"since": since} if since else {})
    with output.progress_bar("Comparing") as progress:
        report = shell.run(lambda services: shadow(services, ids or (), progress, since=span.since))
    output.emit(report, lambda: describe_shadow(report))
    raise typer.Exit(1 if report.differences else 0)
