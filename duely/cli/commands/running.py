"""The commands that start Duely's processes."""

from typing import TYPE_CHECKING, Annotated

import typer

from duely.cli import output, shell
from duely.cli.options import Panel

if TYPE_CHECKING:
    from duely.operations.services import Services

app = typer.Typer(rich_help_panel=Panel.RUN)


@app.command()
def demo(
    context: typer.Context,
    exit: Annotated[bool, typer.Option("--exit", help="Stop once the year is played.")] = False,
) -> None:
    """Play a year of billing for a few subscribers. Needs no set-up."""
    from duely.cli.demo.run import run_demo

    shell.run_async(run_demo(context.obj, stay=not exit))


@app.command()
def dev(context: typer.Context) -> None:
    """Run everything on this computer, and keep its data."""
    from duely.cli.local.dev import run_dev

    shell.run_async(run_dev(context.obj))


@app.command()
def worker(context: typer.Context) -> None:
    """Run a worker. SIGTERM lets its charges finish."""
    from duely.cli.processes import run_until_stopped

    shell.run(lambda services: run_until_stopped(services, "worker", context.obj(services)))


@app.command()
def serve() -> None:
    """Serve the API, gateway webhooks, customer pages and staff console."""
    from duely.cli.processes import run_until_stopped
    from duely.cli.web_server import running_web

    shell.run(lambda services: run_until_stopped(services, "web", running_web(services)))


@app.command()
def migrate() -> None:
    """Create or upgrade the ledger, and register the search attributes."""
    from duely.ledger.schema import VERSIONS
    from duely.operations.startup.search_attributes import register_search_attributes

    async def register(services: "Services") -> dict[str, str]:
        temporal = (await services.client()).temporal
        await register_search_attributes(temporal)
        mode = services.settings.mode
        return {"schema": VERSIONS[-1], "mode": mode, "namespace": temporal.namespace}

    with output.progress("Migrating the ledger") as say:
        done = shell.run(register, migrating=say)
    words = "The {mode} ledger has schema {schema}, and the namespace {namespace} is ready."
    output.emit(done, words.format(**done))
