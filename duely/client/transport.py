"""Getting a command to its subscription's workflow, and the reply back."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from temporalio import client as temporal
from temporalio.api.failure.v1 import Failure
from temporalio.api.workflowservice.v1 import (
    DescribeTaskQueueRequest,
    UpdateWorkflowExecutionOptionsRequest,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DefaultFailureConverter, PayloadConverter
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from duely import messages
from duely.billing.errors import InvalidInput, Unavailable
from duely.settings import Settings

DEFAULT_ADDRESS = "127.0.0.1:7233"
CONNECT_SECONDS = 4
ACCEPT_SECONDS = 10
ASK_AGAIN_SECONDS = 8
"""A workflow that is asked the same again says how far it has got."""
JUMP_AFTER_SECONDS = 0.4
UPDATES_IN_FLIGHT = 8
"""Temporal allows a workflow ten, and makes the rest back off for seconds."""
MAY_STILL_HAPPEN = "The command may yet be carried out."

Answer = TypeVar("Answer")

_WILL_NOT_PASS = {
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNIMPLEMENTED,
}


class _Failures(DefaultFailureConverter):
    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        """A decline is no crash, so it should not look like one in the Temporal UI."""
        super().to_failure(exception, payload_converter, failure)
        if isinstance(exception, ApplicationError):
            failure.stack_trace = ""


DATA_CONVERTER = replace(pydantic_data_converter, failure_converter_class=_Failures)


async def connect_temporal(settings: Settings) -> temporal.Client:
    try:
        config = ClientConfig.load_client_connect_config()
    except RuntimeError as error:
        raise InvalidInput(f"Bad TEMPORAL_* setting: {error}") from None
    config.setdefault("namespace", settings.temporal_namespace)
    address = config.setdefault("target_host", settings.temporal_address or DEFAULT_ADDRESS)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await temporal.Client.connect(**config, data_converter=DATA_CONVERTER)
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
                    return await self._reply_ahead_of_any_backlog(id, command)
                except (TimeoutError, temporal.WorkflowUpdateRPCTimeoutOrCancelledError):
                    pass
                except temporal.WorkflowUpdateFailedError as error:
                    _raise_unless_run_closed(error.cause)
                except RPCError as error:
                    if error.status in _WILL_NOT_PASS or "namespace" in error.message.lower():
                        message = f"Temporal did not take the command: {error.message}."
                        raise Unavailable(f"{message} {MAY_STILL_HAPPEN}") from None
                await asyncio.sleep(0.1)

    async def _reply_ahead_of_any_backlog(self, id: str, command: dict[str, Any]) -> messages.Reply:
        """Someone is waiting, so a workflow that is slow to take the command jumps the queue."""
        accepting = asyncio.create_task(self._accepted(id, command))
        async with AsyncExitStack() as exits:
            exits.callback(accepting.cancel)
            await asyncio.wait([accepting], timeout=JUMP_AFTER_SECONDS)
            if not accepting.done():
                exits.push_async_callback(self._set_priority, id, messages.USUAL_PRIORITY)
                await self._set_priority(id, messages.SOMEONE_WAITS, requeue=True)
            update = await accepting
            async with asyncio.timeout(ASK_AGAIN_SECONDS):
                return await _cancellable(update.result())

    async def _set_priority(self, id: str, key: int, *, requeue: bool = False) -> None:
        handle = self._temporal.get_workflow_handle(messages.subscription_workflow_id(id))
        request = UpdateWorkflowExecutionOptionsRequest(namespace=self._temporal.namespace)
        request.workflow_execution.workflow_id = handle.id
        request.workflow_execution_options.priority.priority_key = key
        request.update_mask.paths.append("priority")
        # Without this, as on an older server or a closed run, the command only takes longer.
        with suppress(RPCError, TimeoutError):
            async with asyncio.timeout(2):
                if requeue:
                    # Temporal moves an update's task to a new priority only once it has a signal.
                    await handle.signal(messages.WAKE_SIGNAL)
                await self._temporal.workflow_service.update_workflow_execution_options(request)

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
                return await _cancellable(
                    self._temporal.start_update_with_start_workflow(
                        messages.COMMAND_UPDATE,
                        command,
                        start_workflow_operation=start,
                        wait_for_stage=temporal.WorkflowUpdateStage.ACCEPTED,
                        result_type=messages.Reply,
                    )
                )
        except TimeoutError:
            if await self._is_a_worker_busy():
                raise
            message = "No worker took the command. Are Temporal and `duely worker` running?"
            raise Unavailable(f"{message} {MAY_STILL_HAPPEN}") from None

    async def _is_a_worker_busy(self) -> bool:
        """Whether one has asked for work while this command waited."""
        request = DescribeTaskQueueRequest(namespace=self._temporal.namespace)
        request.task_queue.name = messages.TASK_QUEUE
        since = datetime.now(UTC) - timedelta(seconds=ACCEPT_SECONDS)
        with suppress(RPCError, TimeoutError):
            async with asyncio.timeout(1):
                queue = await self._temporal.workflow_service.describe_task_queue(request)
                return any(p.last_access_time.ToDatetime(UTC) > since for p in queue.pollers)
        return False


async def _cancellable(call: Awaitable[Answer]) -> Answer:
    """The SDK reports a cancelled call as an error of its own, which would hide a timeout."""
    try:
        return await call
    except temporal.WorkflowUpdateRPCTimeoutOrCancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        raise


def _raise_unless_run_closed(cause: BaseException) -> None:
    kind, message = getattr(cause, "type", None), getattr(cause, "message", str(cause))
    if kind == InvalidInput.__name__:
        raise InvalidInput(message) from None
    if kind != "AcceptedUpdateCompletedWorkflow":
        raise Unavailable(f"The workflow could not take the command: {message}") from None
