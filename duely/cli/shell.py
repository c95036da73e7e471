"""What every command shares: running, printing and reading files.

A command fails by raising `DuelyError`, which `duely.cli.app` prints.
"""

import getpass
import json
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Table

    from duely.operations.services import Services
    from duely.settings import Settings

T = TypeVar("T")

MAX_JSON_BYTES = 256 * 1024

wants_json: ContextVar[bool] = ContextVar("wants_json", default=False)

SubscriptionId = Annotated[str, typer.Argument(metavar="ID", help="The subscription's ID.")]
Key = Annotated[
    str | None, typer.Option(help="A command sent again under the same key is carried out once.")
]


class Panel(StrEnum):
    """The sections of `duely --help`, in order: `typer.Typer(rich_help_panel=Panel.X)`."""

    RUN = "Run Duely"
    SUBSCRIPTIONS = "Sign up and look"
    COMMANDS = "Change a subscription"
    MONEY = "Settle a cycle"
    CATALOGUE = "Plans, rentals and credits"
    SET_UP = "Connect"
    OPERATE = "Operate"


def run_async(coroutine: Coroutine[Any, Any, T]) -> T:
    from duely.cli.temporal_logs import forward_temporal_logs

    forward_temporal_logs()
    if sys.platform == "win32":
        import asyncio

        return asyncio.run(coroutine)
    import uvloop

    return uvloop.run(coroutine)


def run(
    work: Callable[["Services"], Awaitable[T]],
    settings: "Settings | None" = None,
    *,
    migrate: bool = False,
) -> T:
    """Runs `work(services)` on the configured ledger."""
    from duely.operations.services import open_services
    from duely.operations.upkeep.logs import configure_logging
    from duely.settings import load_settings

    settings = settings or load_settings()
    configure_logging(settings)

    async def with_services() -> T:
        async with open_services(settings, migrate=migrate) as services:
            return await work(services)

    return run_async(with_services())


def actor() -> str:
    """Who is at the keyboard, for the timeline."""
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):
        # A container's user often has no name.
        return "cli"


def console(*, stderr: bool = False) -> "Console":
    """Strings print as they are, so that a customer's name is never markup. Style with `Text`."""
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, 200)
    return made


def to_json(value: object) -> str:
    """Takes models, dataclasses, times and decimals as well as plain data."""
    from pydantic_core import to_json

    return to_json(value, indent=2 if sys.stdout.isatty() else None).decode()


def emit(value: object, for_people: "RenderableType | Callable[[], RenderableType]") -> None:
    """Prints `value` under --json, and otherwise `for_people`."""
    if wants_json.get():
        print(to_json(value), flush=True)
        return
    shown = for_people() if callable(for_people) else for_people
    console().print(shown, soft_wrap=isinstance(shown, str))


def emit_line(value: object, for_people: "RenderableType | None" = None) -> None:
    """For a command that goes on running, whose reader waits for one line of JSON."""
    from pydantic_core import to_json

    if wants_json.get():
        print(to_json(value).decode(), flush=True)
    elif for_people:
        console().print(for_people)


def table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> "Table":
    """A cell is text, a `rich.text.Text`, or None for nothing. A heading that starts with `>` is
    aligned right."""
    from rich.table import Table
    from rich.text import Text

    made = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        name = heading.removeprefix(">")
        made.add_column(name, justify="left" if name == heading else "right", overflow="fold")
    for row in rows:
        made.add_row(*(c if c is None or isinstance(c, Text) else Text(str(c)) for c in row))
    return made


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner at a terminal, and nothing elsewhere. Gives the function that changes its text."""
    from rich.text import Text

    with console(stderr=True).status(Text(text)) as status:
        yield lambda text: status.update(Text(text))


def print_error(code: str, message: str) -> None:
    if wants_json.get():
        print(json.dumps({"error": {"code": code, "message": message}}), flush=True)
        return
    from rich.text import Text

    console(stderr=True).print(Text.assemble(("Error: ", "bold red"), message), soft_wrap=True)


def read_json(file: str, limit: int = MAX_JSON_BYTES) -> Any:
    """From a file, or from standard input for `-`. Fractions come as `Decimal`."""
    from duely.billing import exact_json
    from duely.billing.errors import InvalidInput

    name = "standard input" if file == "-" else file
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            raw = stream.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"{name} cannot be read: {error.strerror}") from None
    if len(raw) > limit:
        raise InvalidInput(f"{name} is larger than {limit // 1024} KB")
    try:
        return exact_json.loads(raw)
    except ValueError as error:
        raise InvalidInput(f"{name} is not valid JSON: {error}") from None


def read_object(file: str) -> dict[str, Any]:
    from duely.billing.errors import InvalidInput

    if not isinstance(found := read_json(file), dict):
        raise InvalidInput("The input must be one JSON object")
    return found
