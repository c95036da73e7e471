"""The catalogue file."""

from typing import Annotated

import typer

from duely.cli import shell

app = typer.Typer(
    name="catalogue",
    help="Keep plans, coupons and rental items.",
    rich_help_panel=shell.Panel.CATALOGUE,
)


@app.command()
def apply(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A .toml file, JSON, or - for JSON on input.")
    ],
    preview: Annotated[bool, typer.Option("--preview", help="Say what would change.")] = False,
) -> None:
    """Add and replace entries, all or none. Those that the file leaves out are kept."""
    from duely.billing.requests import ApplyCatalogue
    from duely.cli import prices
    from duely.operations.selling.catalogue import apply_catalogue

    request = ApplyCatalogue(catalogue=prices.read_catalogue(file), preview=preview)
    with prices.counting() as count:
        applied = shell.run(
            lambda services: apply_catalogue(services, request, shell.actor(), count)
        )
    shell.emit(applied, lambda: prices.describe_applied(applied, preview))


@app.command()
def show() -> None:
    """Print the catalogue. With --json, in a form that can be applied again."""
    from duely.cli import prices
    from duely.operations.selling.catalogue import show_catalogue

    catalogue = shell.run(show_catalogue)
    shell.emit(catalogue, lambda: prices.describe_catalogue(catalogue))
