"""Is everything that Duely depends on ready?"""

import typer

from duely.cli import output, shell
from duely.cli.options import Panel

app = typer.Typer(rich_help_panel=Panel.OPERATE)


@app.command()
def check() -> None:
    """Check the database, Temporal, workers, mail, shop and each gateway, and say what to mend."""
    from rich.text import Text

    from duely.operations.monitoring.readiness import check_readiness
    from duely.settings import load_settings

    findings = shell.run_async(check_readiness(load_settings()))
    ready = all(finding.ready for finding in findings)
    rows = (
        (
            each.name,
            Text("ready", "green") if each.ready else Text("not ready", "red"),
            each.message,
        )
        for each in findings
    )
    output.emit({"ready": ready, "checks": findings}, output.table(["Part", "State", ""], rows))
    if not ready:
        raise typer.Exit(1)
