"""Getting a command to its subscription's workflow, and the reply back."""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from temporalio import client as temporal
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from duely import messages
from duely.billing.errors import InvalidInput, Unavailable
from duely.settings import Settings

DEFAULT_ADDRESS = "127.0.0.1:7233"
CONNECT_SECONDS = 4
ACCEPT_SECONDS = 10
UPDATES_IN_FLIGHT = 8
"""Temporal allows a workflow ten, and makes the rest back off for seconds."""
MAY_STILL_HAPPEN = "The command may yet be carried out."

_WORTH_REPEATING = {
    RPCStatusCode.ABORTED,
    RPCStatusCode.FAILED_PRECONDITION,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.RESOURCE_EXHAUSTED,
}


async def connect_temporal(settings: Settings) -> temporal.Client:
    try:
        config = ClientConfig.load_client_connect_config()
    except RuntimeError as error:
        raise InvalidInput(f"Bad TEMPORAL_* setting: {error}") from None
    config.setdefault("namespace", settings.temporal_namespace)
    address = config.setdefault("target_host", settings.temporal_address or DEFAULT_ADDRESS)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await temporal.Client.connect(**config, data_converter=pydantic_data_converter)
    except (RuntimeError, TimeoutError):
        raise Unavailable(f"Temporal does not answer at {address}. Is it running?") from None
    except ValueError as error:
        raise InvalidInput(f"Bad setting TEMPORAL_ADDRESS: {error}") from None


class Updates:
    def __init__(self, connection: temporal.Client) -> None:
        self._temporal = connection
        self._gates: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def send(self, id: str, command: dict[str, Any]) -> messages.Reply:
        """The command's own ID makes a repeat harmless, so a busy or closing run is tried again."""
        async with self._gates.setdefault(id, asyncio.Semaphore(UPDATES_IN_FLIGHT)):
            while True:
                try:
                    return await (await self._accepted(id, command)).result()
                except temporal.WorkflowUpdateRPCTimeoutOrCancelledError:
                    _pass_on_cancellation()
                except temporal.WorkflowUpdateFailedError as error:
                    if getattr(error.cause, "type", None) == InvalidInput.__name__:
                        raise InvalidInput(getattr(error.cause, "message", "")) from None
                except RPCError as error:
                    if error.status not in _WORTH_REPEATING or "namespace" in error.message.lower():
                        message = f"Temporal did not take the command: {error.message}."
                        raise Unavailable(f"{message} {MAY_STILL_HAPPEN}") from None
                await asyncio.sleep(0.1)

    async def _accepted(
        self, id: str, command: dict[str, Any]
    ) -> temporal.WorkflowUpdateHandle[messages.Reply]:
        start: temporal.WithStartWorkflowOperation[Any, Any] = temporal.WithStartWorkflowOperation(
            messages.SUBSCRIPTION_WORKFLOW,
            id=messages.subscription_workflow_id(id),
            task_queue=messages.TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        # The SDK logs an error for a failed start that nobody has waited for.
        asyncio.gather(start.workflow_handle(), return_exceptions=True)
        try:
            async with asyncio.timeout(ACCEPT_SECONDS):
                try:
                    return await self._temporal.start_update_with_start_workflow(
                        messages.COMMAND_UPDATE,
                        command,
                        start_workflow_operation=start,
                        wait_for_stage=temporal.WorkflowUpdateStage.ACCEPTED,
                        result_type=messages.Reply,
                    )
                except temporal.WorkflowUpdateRPCTimeoutOrCancelledError:
                    _pass_on_cancellation()
                    raise
        except TimeoutError:
            message = "No worker took the command. Are Temporal and `duely worker` running?"
            raise Unavailable(f"{message} {MAY_STILL_HAPPEN}") from None


def _pass_on_cancellation() -> None:
    """The SDK reports a cancelled call as an error of its own, which would hide a timeout."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
