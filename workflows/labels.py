"""What the Temporal UI shows of a subscription."""

from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributePair, SearchAttributeUpdate, TypedSearchAttributes

from duely import messages
from duely.billing.calendar import spoken
from duely.billing.timers.steps import Standing, Wait


def show_details(standing: Standing) -> None:
    # Details are no part of history, so reading the time-zone data cannot upset a replay.
    with workflow.unsafe.sandbox_unrestricted():
        workflow.set_current_details(_details(standing))


def timer_label(wait: Wait, standing: Standing) -> str:
    """The UI's own date for a timer is real time in the viewer's zone, so this adds ours."""
    with workflow.unsafe.sandbox_unrestricted():
        return f"{wait.summary} ({spoken(wait.at, standing.timezone)})" if wait.at else wait.summary


def _details(standing: Standing) -> str:
    step, zone = standing.step, standing.timezone
    lines = [f"**{standing.status.words.capitalize()}**", f"**Next:** {step.summary}"]
    if step.at:
        lines.append(f"**When:** {spoken(step.at, zone)}")
    if standing.paid_through:
        lines.append(f"**Paid through:** {spoken(standing.paid_through, zone)}")
    if chore := standing.chore:
        lines.append(f"**Meanwhile:** {chore.summary} ({spoken(chore.at, zone)})")
    if standing.clock.is_test:
        lines.append("Dates are on this subscription's test clock.")
    return "\n\n".join(lines)


def update_search_attributes(standing: Standing) -> None:
    """Each upsert is an event in history, so only what has changed goes."""
    current = workflow.info().typed_search_attributes
    if changed := [each for each in _wanted(standing) if current.get(each.key) != each.value]:
        workflow.upsert_search_attributes(changed)


def search_attributes_for_next_run(standing: Standing) -> TypedSearchAttributes:
    """Given at a run's start they need no upsert. Any that the shop has set carry over."""
    current = workflow.info().typed_search_attributes
    theirs = [pair for pair in current if pair.key not in messages.SEARCH_ATTRIBUTES]
    ours = [SearchAttributePair(each.key, each.value) for each in _wanted(standing) if each.value]
    return TypedSearchAttributes([*theirs, *ours])


def _wanted(standing: Standing) -> list[SearchAttributeUpdate[Any]]:
    at = standing.next_action_at
    return [
        messages.STATUS.value_set(standing.status.value),
        messages.CUSTOMER.value_set(standing.customer),
        messages.NEXT_ACTION_AT.value_set(at) if at else messages.NEXT_ACTION_AT.value_unset(),
    ]
