"""Sending a command, waiting for its result and printing the subscription."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import typer

from duely.cli import output, shell

if TYPE_CHECKING:
    from duely.billing.commands import Command
    from duely.billing.errors import Problem
    from duely.client import Result
    from duely.operations.services import Services
    from duely.operations.subscriptions.views import SubscriptionView


def send(
    id: str,
    type: str,
    key: str | None,
    *,
    times: Mapping[str, str | None] | None = None,
    **fields: Any,
) -> None:
    """`times` are fields as they were typed, to be read in the subscription's zone."""
    from duely.billing.errors import checked_id
    from duely.cli.reading import read_time
    from duely.operations.subscriptions.send_command import send_command
    from duely.operations.subscriptions.show import require_subscription, show

    def command_in(zone: str) -> "Command":
        moments = {name: read_time(name, text, zone) for name, text in (times or {}).items()}
        return command_of(type, key, **fields, **moments)

    # Bad input is named as such even while nothing is running.
    checked_id(id)
    command = command_in("UTC")

    async def work(services: "Services") -> tuple["SubscriptionView", "Problem | None"]:
        zone = times and (await require_subscription(services, id)).timezone
        with output.progress("Waiting for the result") as say:
            sent = command_in(zone) if zone else command
            result = await send_command(services, id, sent, _telling(say))
        return await show(services, id), _problem_of(result)

    print_outcome(*shell.run(work))


def command_of(type: str, key: str | None, **fields: Any) -> "Command":
    from duely.billing.commands import read_command

    return read_command(fields | {"type": type, "id": key, "actor": shell.actor()})


def print_outcome(view: "SubscriptionView", problem: "Problem | None") -> None:
    from duely.cli.describe.subscriptions import describe

    if problem is None:
        output.emit(view, lambda: describe(view))
        return
    output.emit(view.model_dump(mode="json") | {"error": problem}, lambda: describe(view))
    if not output.wants_json.get():
        output.print_error(problem.code, problem.message)
    raise typer.Exit(1)


def _telling(say: Callable[[str], None]) -> Callable[["Result"], None]:
    return lambda result: say(
        f"Paid through {result.paid_through:%Y-%m-%d}. {result.next_action}"
        if result.paid_through
        else result.next_action
    )


def _problem_of(result: "Result") -> "Problem | None":
    from duely.billing.errors import Problem

    if not result.finished:
        message = f"There is no result yet, and Duely carries on. Now: {result.next_action}"
        return Problem(code="unfinished", message=message)
    if decline := result.decline:
        message = f"The charge was declined: {decline.code} ({decline.decline_class})"
        return Problem(code="declined", message=message)
    return None
