"""What the Temporal UI says of a subscription: its timers, its refusals and its details."""

import re
from collections.abc import Iterator
from itertools import chain

from temporalio import workflow

from duely.billing.calendar import spoken
from duely.billing.errors import Problem
from duely.billing.timers.steps import Standing, Wait
from duely.messages import LastCommand

_TEST_CLOCK = "Dates are on this subscription's test clock."
_BUTTONS = (
    "*Request Cancellation* cancels the subscription. "
    "*Terminate* does not: Duely starts the workflow again."
)
_LONGEST_ROW, _LONGEST_REASON = 96, 400
"""In characters. Temporal takes 400 bytes for a summary."""
_MARKUP = re.compile(r"[\\`*\[\]<>&|~]|(?<![^\W_])_|_(?![^\W_])")
"""An underscore inside a word is none, and codes are full of those."""


def command_name(given: str) -> str:
    """A signal can be called anything, and this outlasts its run."""
    return given if re.fullmatch(r"[\w-]{1,40}", given, re.ASCII) else "unknown"


def refusal_label(command: str, refusal: Problem) -> str:
    return _clipped(f"Refused {command}: {refusal.message}", _LONGEST_ROW)


def timer_label(wait: Wait, standing: Standing) -> str:
    """The UI's own date for a timer is real time in the viewer's zone, so this adds ours."""
    if wait.at is None:
        return wait.summary
    with workflow.unsafe.sandbox_unrestricted():
        label = f"{wait.summary} ({spoken(wait.at, standing.timezone)})"
    return label if standing.step.at else f"{standing.step.summary}. Meanwhile: {label}"


def show_details(standing: Standing, last_command: LastCommand | None) -> None:
    facts = chain(_step_facts(standing), _command_facts(last_command, standing.timezone))
    notes = [_TEST_CLOCK, _BUTTONS] if standing.clock.is_test else [_BUTTONS]
    _show(standing.status.words.capitalize(), facts, notes)


def show_continued(standing: Standing, last_command: LastCommand | None) -> None:
    """Whoever sent the last command may still be looking at this run."""
    facts = _command_facts(last_command, standing.timezone)
    _show("Continued as new", facts, ["The latest run says how the subscription stands."])


def _show(heading: str, facts: Iterator[tuple[str, str]], notes: list[str]) -> None:
    # Details are no part of history, so reading the time-zone data cannot upset a replay.
    with workflow.unsafe.sandbox_unrestricted():
        lines = [f"**{name}:** {_as_text(text)}" for name, text in facts]
    workflow.set_current_details("\n\n".join([f"**{heading}**", *lines, *notes]))


def _step_facts(standing: Standing) -> Iterator[tuple[str, str]]:
    step, zone = standing.step, standing.timezone
    yield "Next", step.summary
    if step.at:
        yield "When", spoken(step.at, zone)
    if standing.paid_through:
        yield "Paid through", spoken(standing.paid_through, zone)
    if chore := standing.chore:
        yield "Meanwhile", f"{chore.summary} ({spoken(chore.at, zone)})"


def _command_facts(command: LastCommand | None, zone: str) -> Iterator[tuple[str, str]]:
    if command:
        yield "Last command", f"{command.name}, by {command.way} on {spoken(command.at, zone)}"
        yield "Result", _result(command)


def _result(command: LastCommand) -> str:
    if refusal := command.refusal:
        return f"Refused ({refusal.code}): {_clipped(refusal.message, _LONGEST_REASON)}"
    if command.decline_code:
        return f"Accepted, and its charge was declined ({command.decline_code})"
    return "Accepted, and its charge is under way" if command.is_charging else "Accepted"


def _as_text(text: str) -> str:
    """Details are read as Markdown."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
