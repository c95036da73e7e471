"""Temporal's request to cancel a workflow, as news that the workflow acts on in its own time."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow

Result = TypeVar("Result")

ACTOR = "Temporal cancellation"


def is_requested() -> bool:
    return workflow.cancellation_reason() is not None


async def uninterrupted(work: Coroutine[Any, Any, Result]) -> Result:
    """Left to the SDK, the request would close the run as cancelled with the ledger unchanged."""
    task = asyncio.create_task(work)
    try:
        await workflow.wait([task])
    except asyncio.CancelledError:
        if _is_evicted(task) or not workflow.patched("outlive-cancellation"):
            task.cancel()
    return await task


async def wait_until(
    is_over: Callable[[], bool], longest: timedelta | None = None, summary: str | None = None
) -> None:
    try:
        with suppress(TimeoutError):
            await workflow.wait_condition(is_over, timeout=longest, timeout_summary=summary)
    except asyncio.CancelledError:
        # The SDK also raises this as a wait ends, in any task, if the request came meanwhile.
        if (task := asyncio.current_task()) and task.cancelling():
            raise


def _is_evicted(task: asyncio.Task[Any]) -> bool:
    """A worker cancels every task of a run that it drops from its cache."""
    return not is_requested() or bool(task.cancelling())
