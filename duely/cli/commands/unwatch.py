"""The last step of a move."""

from typing import Annotated

import typer

from duely.cli import output, shell
from duely.cli.options import Panel, Yes

app = typer.Typer(rich_help_panel=Panel.SET_UP)


@app.command()
def unwatch(
    system: Annotated[str, typer.Argument(help="woocommerce or stripe.")], yes: Yes = False
) -> None:
    """Say that an old system is gone, and charge what has waited for it."""
    from duely.operations.imports.unwatch import unwatch

    shell.confirm(f"Duely will no longer notice if {system} bills or cancels. Go on?", yes)
    count = shell.run(lambda services: unwatch(services, system, shell.actor()))
    output.emit({"unwatched": count}, f"Stopped watching {output.counted(count, 'subscription')}.")
