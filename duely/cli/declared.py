"""Commands whose options are the fields of their class in `duely.billing.commands`.

The classes are slow to import, so a command gets its options only when it is the one being run.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import typer
from typer.core import TyperCommand

from duely.cli.changing import send
from duely.cli.options import Key, SubscriptionId

Run = Callable[..., None]


def add_command(app: typer.Typer, type: str, summary: str, *, name: str | None = None) -> None:
    """Adds `NAME ID [OPTIONS]`, which sends the command and prints the subscription."""

    @command(app, type, name=name, summary=summary)
    def run(id: SubscriptionId, key: Key = None, **fields: Any) -> None:
        send(id, type, key, **fields)


def command(
    app: typer.Typer, type: str, *, name: str | None = None, summary: str | None = None
) -> Callable[[Run], Run]:
    """Like `app.command()`, for a function that takes the command's options as `**fields`."""

    class WithFields(TyperCommand):
        @cached_property
        def fields(self) -> list[Any]:
            from duely.cli.field_options import options_for

            return options_for(type)

        def get_params(self, ctx: Any) -> list[Any]:
            id, *others = super().get_params(ctx)
            return [id, *self.fields, *others]

    def register(run: Run) -> Run:
        # Typer would take `**fields` for an argument.
        *named, _fields = inspect.signature(run).parameters.values()
        run.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
        return app.command(name or type.replace("_", "-"), cls=WithFields, help=summary)(run)

    return register
