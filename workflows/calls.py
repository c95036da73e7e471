"""How workflows call activities: every timeout and retry policy in one place."""

from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy

from duely import messages

Result = TypeVar("Result")


async def call_ledger(name: str, call: object, result: type[Result], summary: str) -> Result:
    """Waits out any outage of the database: giving up would lose the event."""
    answer: Result = await workflow.execute_local_activity(
        name,
        call,
        result_type=result,
        summary=summary,
        start_to_close_timeout=timedelta(seconds=30),
        retry_policy=RetryPolicy(
            initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=15)
        ),
        local_retry_threshold=timedelta(seconds=5),
    )
    return answer


async def call_gateway(
    name: str,
    call: object,
    result: type[Result],
    summary: str,
    *,
    gateway: str,
    tries: int,
    queue_for: timedelta | None = None,
) -> Result:
    """By default it may queue for ever, which at a peak is the gateway's rate limit at work."""
    answer: Result = await workflow.execute_activity(
        name,
        call,
        result_type=result,
        summary=summary,
        task_queue=messages.gateway_queue(gateway),
        start_to_close_timeout=timedelta(minutes=3),
        schedule_to_start_timeout=queue_for,
        heartbeat_timeout=timedelta(seconds=15),
        retry_policy=RetryPolicy(
            initial_interval=timedelta(milliseconds=500),
            maximum_interval=timedelta(seconds=15),
            maximum_attempts=tries,
        ),
    )
    return answer
