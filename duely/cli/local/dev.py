"""`duely dev`"""

from contextlib import AsyncExitStack

from rich.console import Group
from rich.text import Text

from duely.cli import output
from duely.cli.local.home import holding, publish
from duely.cli.local.stack import local_stack
from duely.cli.processes import RunningWorker, until_signalled, watch
from duely.ledger import brake
from duely.operations.access.staff import list_accounts
from duely.operations.monitoring.logs import configure_logging
from duely.settings import load_settings


async def run_dev(running_worker: RunningWorker) -> None:
    settings = load_settings(follow_dev=False)
    configure_logging(settings)

    async def run() -> None:
        async with AsyncExitStack() as exits:
            with output.progress("Starting"):
                stack = await exits.enter_async_context(
                    local_stack(settings, running_worker, persistent=True)
                )
            publish(settings.home, stack.published)
            async with stack.services.ledger.reading() as connection:
                for stop in await brake.standing_stops(connection):
                    warning = Text(f"Charging is stopped. {stop.message}", "bold yellow")
                    output.console(stderr=True).print(warning)
            heading = Text(f"Duely is running with its data in {settings.home}\n", "bold")
            hint = Text("\nTry `duely subscribe --help` in another terminal. Ctrl-C stops it.")
            names = ", ".join(account.name for account in await list_accounts(stack.services))
            signposts = stack.signposts(names or "nobody yet: duely staff add NAME --role operator")
            output.emit_line({"ready": True} | stack.addresses, Group(heading, signposts, hint))
            await watch(stack.tasks)

    with holding(settings.home):
        await until_signalled(run())
