"""Activating one import, with the checks of `duely activate`."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from duely.billing.errors import DuelyError, Problem
from duely.billing.subscriptions.imported import Choice
from duely.billing.values import Value
from duely.operations.imports.activate import activate
from duely.operations.imports.handover import Choices
from duely.operations.services import Services


class Takeover(Value):
    old_system: Annotated[
        Literal["ask", "stop", "stopped"],
        Field(description="Ask it whether it has stopped billing, stop it, or vouch that it has."),
    ] = "ask"
    past_due: Annotated[
        Literal["charge", "skip"] | None,
        Field(description="If the next date has passed: bill from now, or wait for the next one."),
    ] = None
    include_due_soon: bool = False


async def take_over(
    services: Services, id: str, asked: Takeover, actor: str, how_to: Mapping[Choice, str]
) -> bool:
    """False while it waits for a worker."""
    choices = Choices(
        past_due=asked.past_due,
        stop_old_system=asked.old_system == "stop",
        old_system_stopped=asked.old_system == "stopped",
        include_due_soon=asked.include_due_soon,
        how_to=how_to,
    )
    report = await activate(services, choices, ids=[id], actor=actor)
    for refusal in report.left_out:
        raise DuelyError.of(Problem(code=refusal.code, message=refusal.message))
    return not report.waiting
