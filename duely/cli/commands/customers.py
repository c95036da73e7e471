"""Giving a customer their data, and erasing it."""

import sys
from typing import Annotated

import typer

from duely.cli import shell

app = typer.Typer(
    name="customer", help="Export or erase a customer's data.", rich_help_panel=shell.Panel.OPERATE
)

CustomerId = Annotated[str, typer.Argument(metavar="ID", help="The customer's ID.")]


@app.command()
def export(id: CustomerId) -> None:
    """Print a customer's subscriptions, orders, credits and allowances as JSON."""
    from duely.operations.office.customers import export_customer

    print(shell.to_json(shell.run(lambda services: export_customer(services, id))))


@app.command()
def erase(
    id: CustomerId,
    yes: Annotated[bool, typer.Option("--yes", help="At a terminal, do not ask.")] = False,
) -> None:
    """Remove a former customer's names, addresses, tokens and metadata, and keep the amounts."""
    from duely.operations.office.customers import erase_customer

    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Erase {id}? This cannot be undone.", abort=True, err=True)
    erased = shell.run(lambda services: erase_customer(services, id, shell.actor()))
    shell.emit(erased, f"Erased {id} from {', '.join(erased.subscriptions)}.")
