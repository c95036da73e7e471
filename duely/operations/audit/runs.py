"""Asking Temporal about workflows, and ending or deleting them."""

from collections.abc import AsyncIterator
from datetime import datetime

from temporalio.api.common.v1 import WorkflowExecution as WorkflowExecutionId
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
)
from temporalio.service import RPCError, RPCStatusCode

from duely import messages
from duely.billing.errors import Unavailable
from duely.client.histories import listed
from duely.operations.batches import for_each


def listed_as_running(temporal: Client, kind: str) -> AsyncIterator[WorkflowExecution]:
    """From Temporal's index, which lags. It only picks out the workflows to look at closely."""
    return listed(temporal, f"WorkflowType = '{kind}' AND ExecutionStatus = 'Running'")


def listed_as_terminated(temporal: Client, since: datetime) -> AsyncIterator[WorkflowExecution]:
    """Subscriptions' runs."""
    closed = f"ExecutionStatus = 'Terminated' AND CloseTime > '{since.isoformat()}'"
    return listed(temporal, f"WorkflowType = '{messages.SUBSCRIPTION_WORKFLOW}' AND {closed}")


async def described(temporal: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    try:
        return await temporal.get_workflow_handle(workflow_id).describe()
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise Unavailable(f"Temporal cannot describe {workflow_id}: {error.message}") from None


def is_running(run: WorkflowExecution | None) -> bool:
    return run is not None and run.status is WorkflowExecutionStatus.RUNNING


async def terminate(temporal: Client, subscription: str, reason: str) -> bool:
    """Says whether its workflow was running."""
    handle = temporal.get_workflow_handle(messages.subscription_workflow_id(subscription))
    try:
        await handle.terminate(reason=reason)
    except RPCError as error:
        # Temporal says this of a run that has closed, too.
        if error.status is RPCStatusCode.NOT_FOUND:
            return False
        raise Unavailable(f"Temporal cannot end {handle.id}: {error.message}") from None
    return True


async def delete_all(temporal: Client, subscription: str) -> None:
    """Its runs and those of its cycles, with their histories. Temporal takes a moment over it."""
    id = messages.subscription_workflow_id(subscription)
    found = set()
    # The index lags, so the latest run and the one that had the signup are asked for by name.
    if latest := await described(temporal, id):
        found = {(id, latest.run_id), (id, latest.raw_info.first_run_id)}
    try:
        query = f"WorkflowId = '{id}' OR WorkflowId STARTS_WITH '{id}/'"
        indexed = {(run.id, run.run_id) async for run in temporal.list_workflows(query)}
        # SQL's LIKE can take `_` for any character, and ignore case.
        found |= {run for run in indexed if f"{run[0]}/".startswith(f"{id}/")}
        await for_each(found, lambda run: _delete(temporal, *run))
    except RPCError as error:
        raise Unavailable(f"Temporal cannot delete the runs of {id}: {error.message}") from None


async def _delete(temporal: Client, workflow_id: str, run_id: str) -> None:
    run = WorkflowExecutionId(workflow_id=workflow_id, run_id=run_id)
    request = DeleteWorkflowExecutionRequest(namespace=temporal.namespace, workflow_execution=run)
    try:
        await temporal.workflow_service.delete_workflow_execution(request, retry=True)
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
