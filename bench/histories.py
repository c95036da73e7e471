"""What a renewal leaves in Temporal: history events, and the actions that Temporal Cloud bills."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client

_ACTIONS = {
    EventType.EVENT_TYPE_TIMER_STARTED: 1,
    EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED: 1,
    EventType.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED: 2,
    EventType.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES: 1,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW: 1,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED: 1,
}


async def cost_since(client: Client, workflow_id: str, since: datetime) -> tuple[int, int]:
    """The events and actions of a workflow and its children. A task's local activities are one."""
    events, actions, tasks_with_local_activities = 0, 0, set()
    async for run, event in _events(client, workflow_id, None):
        if event.event_time.ToDatetime(UTC) < since:
            continue
        events += 1
        actions += _ACTIONS.get(event.event_type, 0)
        marker = event.marker_recorded_event_attributes
        if marker.marker_name == "core_local_activity":
            tasks_with_local_activities.add((run, marker.workflow_task_completed_event_id))
    return events, actions + len(tasks_with_local_activities)


async def _events(
    client: Client, workflow_id: str, run_id: str | None
) -> AsyncIterator[tuple[tuple[str, str | None], HistoryEvent]]:
    async for event in client.get_workflow_handle(
        workflow_id, run_id=run_id
    ).fetch_history_events():
        yield (workflow_id, run_id), event
        child = event.child_workflow_execution_started_event_attributes.workflow_execution
        earlier = event.workflow_execution_started_event_attributes.continued_execution_run_id
        if child.run_id or earlier:
            async for each in _events(
                client, child.workflow_id or workflow_id, child.run_id or earlier
            ):
                yield each
