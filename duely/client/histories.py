"""What Temporal's histories remember of a ledger. Reading them needs no worker."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from temporalio.api.common.v1 import Payloads
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecution
from temporalio.service import RPCError, RPCStatusCode

from duely import messages
from duely.billing.errors import Unavailable
from duely.billing.timers.steps import Standing
from duely.messages import Mark, Redo


@dataclass
class Memory:
    """Of one subscription, over all of its runs, open or closed."""

    revision: int = 0
    standing: Standing | None = None
    redo: dict[int, Redo] = field(default_factory=dict)
    """By revision."""

    def take(self, result: Any) -> None:
        if not (isinstance(result, dict) and result.get("standing")):
            return
        standing = Standing.model_validate(result["standing"])
        if standing.revision > self.revision:
            self.revision, self.standing = standing.revision, standing
        for each in map(Redo.model_validate, result.get("redo", ())):
            # A repeat names the revision that it found, which may be another event's.
            if not (each.is_repeat and each.revision in self.redo):
                self.redo[each.revision] = each


async def memory_of(temporal: Client, subscription: str, since: int = 0) -> Memory:
    """Reads back from the latest run, as far as revision `since`."""
    id, memory = messages.subscription_workflow_id(subscription), Memory()
    runs = [run async for run in listed(temporal, f"WorkflowId = '{id}'")]
    closed_at = {run.run_id: run.close_time for run in sorted(runs, key=_start, reverse=True)}
    # The index lags, so the latest run and those that it continues are asked for by name.
    waiting, read = [None, *closed_at], set()
    while waiting:
        if (run_id := waiting.pop(0)) in read or not (
            events := await _events(temporal, id, run_id)
        ):
            continue
        start = events[0].workflow_execution_started_event_attributes
        read.add(run_id)
        for result in _results(events):
            memory.take(result)
        for child in _children_without_result(events):
            for result in _results(await _events(temporal, *child)):
                memory.take(result)
        if start.continued_execution_run_id:
            [handed_over] = _values(start.input)
            memory.take(handed_over.get(messages.HANDOVER, handed_over))
            if handed_over[messages.SEEN_REVISION] > since:
                waiting.insert(0, start.continued_execution_run_id)
            else:
                # A run that was reset has gone on for longer than the one that it continues.
                began = events[0].event_time.ToDatetime(UTC)
                waiting = [run for run in waiting if run and (closed_at.get(run) or began) > began]
    return memory


async def subscriptions_seen(temporal: Client) -> set[str]:
    runs = listed(temporal, f"WorkflowType = '{messages.SUBSCRIPTION_WORKFLOW}'")
    prefix = messages.SUBSCRIPTION_PREFIX
    return {run.id.removeprefix(prefix) async for run in runs if run.id.startswith(prefix)}


async def witnessed(temporal: Client, installation: str) -> Mark:
    mark = Mark()
    for event in await _events(temporal, messages.witness_workflow_id(installation), None):
        started = event.workflow_execution_started_event_attributes
        signalled = event.workflow_execution_signaled_event_attributes
        for given in (*_values(started.input), *_values(signalled.input)):
            mark |= Mark.model_validate(given)
    return mark


async def tell_witness(temporal: Client, installation: str, mark: Mark) -> None:
    try:
        await temporal.start_workflow(
            messages.WITNESS_WORKFLOW,
            mark,
            id=messages.witness_workflow_id(installation),
            task_queue=messages.TASK_QUEUE,
            start_signal=messages.MARK_SIGNAL,
            start_signal_args=[mark],
            static_summary="Keeps how far the ledger has got, so that a restore is noticed",
        )
    except RPCError as error:
        raise Unavailable(f"Temporal cannot keep the ledger's mark: {error.message}") from None


def _start(run: WorkflowExecution) -> datetime:
    return run.start_time


async def listed(temporal: Client, query: str) -> AsyncIterator[WorkflowExecution]:
    try:
        async for run in temporal.list_workflows(query):
            yield run
    except RPCError as error:
        raise Unavailable(f"Temporal cannot list its workflows: {error.message}") from None


async def _events(temporal: Client, id: str, run_id: str | None) -> Sequence[HistoryEvent]:
    try:
        return (await temporal.get_workflow_handle(id, run_id=run_id).fetch_history()).events
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return ()
        raise Unavailable(f"Temporal cannot give the history of {id}: {error.message}") from None


def _results(events: Sequence[HistoryEvent]) -> Iterator[Any]:
    """Of local activities, activities and children."""
    for event in events:
        if "result" in (details := event.marker_recorded_event_attributes.details):
            yield from _values(details["result"])
        yield from _values(event.activity_task_completed_event_attributes.result)
        yield from _values(event.child_workflow_execution_completed_event_attributes.result)


def _children_without_result(events: Sequence[HistoryEvent]) -> set[tuple[str, str]]:
    """A `Cycle` that was declined, or has outlived its parent, has its booking to itself."""
    started = {
        (run.workflow_id, run.run_id)
        for event in events
        if (
            run := event.child_workflow_execution_started_event_attributes.workflow_execution
        ).run_id
    }
    completed = (
        event.child_workflow_execution_completed_event_attributes.workflow_execution
        for event in events
    )
    return started - {(run.workflow_id, run.run_id) for run in completed}


def _values(payloads: Payloads) -> list[Any]:
    return [json.loads(payload.data) for payload in payloads.payloads if payload.data]
