"""Delivering the outbox's wake-ups to subscriptions' workflows."""

from datetime import timedelta

from temporalio.client import Client

from duely import messages
from duely.ledger import outbox, overdue
from duely.operations.audit import runs
from duely.operations.outbox.relay import Channel
from duely.operations.services import Services


async def _wake(services: Services, message: outbox.Leased) -> None:
    client, id = await services.client(), message.subscription_id or ""
    if not (message.payload.get(overdue.UNLESS_BUSY) and await _is_in_a_queue(client.temporal, id)):
        await client.wake(id)


async def _is_in_a_queue(temporal: Client, id: str) -> bool:
    """At a peak it is only waiting its turn, and a signal would add to the wait."""
    run = await runs.described(temporal, messages.subscription_workflow_id(id))
    if run is None or not runs.is_running(run):
        return False
    details = run.raw_description
    return bool(details.pending_children) or details.HasField("pending_workflow_task")


WAKE_UPS = Channel(outbox.WAKE, _wake, at_once=50, longest_wait=timedelta(seconds=10))
