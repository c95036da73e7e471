"""Sending a command, waiting for its result and printing the subscription."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import typer

from duely.billing import commands
from duely.billing.errors import InvalidInput, Problem, checked, checked_id
from duely.cli import shell
from duely.cli.describe import describe
from duely.client import Result
from duely.operations.send_command import send_command
from duely.operations.services import Services
from duely.operations.show import require_subscription, show
from duely.operations.views import SubscriptionView


def change(
    id: str,
    kind: type[commands.Command],
    key: str | None,
    *,
    times: Mapping[str, str | None] | None = None,
    **fields: Any,
) -> None:
    """`times` are fields as they were typed, to be read in the subscription's zone."""

    def command_in(zone: str) -> commands.Command:
        moments = {name: read_time(name, text, zone) for name, text in (times or {}).items()}
        return checked(kind, fields | moments | {"id": key, "actor": shell.actor()})

    # Bad input is named as such even while nothing is running.
    checked_id(id)
    command = command_in("UTC")

    async def send(services: Services) -> tuple[Result, SubscriptionView]:
        zone = times and (await require_subscription(services, id)).timezone
        with shell.progress("Waiting for the result") as say:
            sent = command_in(zone) if zone else command
            result = await send_command(services, id, sent, _telling(say))
        return result, await show(services, id)

    result, view = shell.run(send)
    print_outcome(view, _problem_of(result))


def read_time(field: str, text: str | None, zone: str) -> datetime | None:
    """A plain date means the start of that day."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        examples = "2027-03-01, 2027-03-01T09:00 or 2027-03-01T09:00+01:00"
        raise InvalidInput(f"{field}: must be a time such as {examples}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def _telling(say: Callable[[str], None]) -> Callable[[Result], None]:
    return lambda result: say(
        f"Paid through {result.paid_through:%Y-%m-%d}. {result.next_action}"
        if result.paid_through
        else result.next_action
    )


def print_outcome(view: SubscriptionView, problem: Problem | None) -> None:
    if problem is None:
        shell.emit(view, lambda: describe(view))
        return
    shell.emit(view.model_dump(mode="json") | {"error": problem}, lambda: describe(view))
    if not shell.wants_json.get():
        shell.print_error(problem.code, problem.message)
    raise typer.Exit(1)


def _problem_of(result: Result) -> Problem | None:
    if not result.finished:
        message = f"There is no result yet, and Duely carries on. Now: {result.next_action}"
        return Problem(code="unfinished", message=message)
    if decline := result.decline:
        message = f"The charge was declined: {decline.code} ({decline.decline_class})"
        return Problem(code="declined", message=message)
    return None
