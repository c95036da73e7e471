"""Compares the ledger with Temporal."""

from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowQueryFailedError,
)
from temporalio.service import RPCError, RPCStatusCode

from duely import messages
from duely.billing.errors import Unavailable
from duely.billing.steps import Standing
from duely.operations.upkeep.differences import Difference, Fix

_RUNNING = f"WorkflowType = '{messages.SUBSCRIPTION_WORKFLOW}' AND ExecutionStatus = 'Running'"
QUERY_TIMEOUT = timedelta(seconds=20)

Labels = tuple[str | None, datetime | None]
"""The status and next action that a workflow last published."""


async def running_workflows(temporal: Client) -> dict[str, Labels]:
    """From Temporal's index, which lags. It only picks out the workflows to look at closely."""
    try:
        return {
            run.id.removeprefix(messages.SUBSCRIPTION_PREFIX): _labels(run)
            async for run in temporal.list_workflows(_RUNNING)
        }
    except RPCError as error:
        raise Unavailable(f"Temporal cannot list its workflows: {error.message}") from None


def _labels(run: WorkflowExecution) -> Labels:
    attributes = run.typed_search_attributes
    return attributes.get(messages.STATUS), attributes.get(messages.NEXT_ACTION_AT)


async def status_of(temporal: Client, id: str) -> WorkflowExecutionStatus | None:
    run = await described(temporal, id)
    return run.status if run else None


async def described(temporal: Client, id: str) -> WorkflowExecutionDescription | None:
    try:
        handle = temporal.get_workflow_handle(messages.subscription_workflow_id(id))
        return await handle.describe()
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise Unavailable(f"Temporal cannot describe {id}: {error.message}") from None


async def remembered(temporal: Client, id: str) -> Standing | None:
    """What the latest run last read from the ledger, even if it has closed. Needs a worker."""
    handle = temporal.get_workflow_handle(messages.subscription_workflow_id(id))
    try:
        standing = await handle.query(messages.STANDING_QUERY, rpc_timeout=QUERY_TIMEOUT)
    except WorkflowQueryFailedError:
        return None
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise Unavailable(f"No worker answers for {id}. Start `duely worker` first.") from None
    return Standing.model_validate(standing) if standing else None


def needs_workflow(row: Any) -> bool:
    has_ended = row.status in ("cancelled", "expired")
    return not row.state.get("dormant") and (not has_ended or row.wake_at is not None)


def is_overdue(row: Any, late_by: timedelta) -> bool:
    return row.wake_at is not None and row.wake_at < datetime.now(UTC) - late_by


async def compare_workflow(
    temporal: Client, row: Any, listed: Labels | None, late_by: timedelta, revision_now: Any
) -> Difference | None:
    """`revision_now` reads the ledger again, since the subscription may have moved on meanwhile."""
    if not needs_workflow(row) and listed is None:
        return None
    if listed != (row.status, row.next_action_at):
        status = await status_of(temporal, row.id)
        standing = await remembered(temporal, row.id) if status else None
        revision = await revision_now(row.id)
        if standing and standing.revision > revision:
            message = (
                f"Its workflow has seen revision {standing.revision}; the ledger is at {revision}"
            )
            return Difference(
                kind="ledger_behind", subscription=row.id, message=message, fix=Fix.RECONCILE
            )
        if revision != row.revision:
            return None
        if status is not WorkflowExecutionStatus.RUNNING and needs_workflow(row):
            message = f"It is {row.status}, and no workflow is running"
            return Difference(
                kind="no_workflow", subscription=row.id, message=message, fix=Fix.WAKE
            )
    if is_overdue(row, late_by):
        message = f"Overdue since {row.wake_at:%Y-%m-%d %H:%M} UTC: {row.next_action}"
        return Difference(kind="overdue", subscription=row.id, message=message, fix=Fix.WAKE)
    return None
