"""What Temporal's list of workflows can be filtered by."""

from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributePair, SearchAttributeUpdate, TypedSearchAttributes

from duely import messages
from duely.billing.subscriptions.status import Status
from duely.billing.timers.steps import Standing


def update(standing: Standing) -> None:
    """Each upsert is an event in history, so only what has changed goes."""
    current = workflow.info().typed_search_attributes
    if changed := [each for each in _wanted(standing) if current.get(each.key) != each.value]:
        workflow.upsert_search_attributes(changed)


def withdraw(standing: Standing) -> None:
    """A closed run stays listed as it last was, however the subscription goes on.

    One that closes on a plain renewal is left so, since an upsert would add to that renewal's cost.
    """
    listed = workflow.info().typed_search_attributes.get(messages.STATUS)
    is_plain = listed == standing.status == Status.ACTIVE
    if listed and not is_plain and workflow.patched("withdraw-search-attributes"):
        workflow.upsert_search_attributes(
            [messages.STATUS.value_unset(), messages.NEXT_ACTION_AT.value_unset()]
        )


def for_next_run(standing: Standing) -> TypedSearchAttributes:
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
