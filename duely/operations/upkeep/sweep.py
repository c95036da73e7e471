"""The sweeper: it notices what a lost or stuck workflow would otherwise silently miss."""

import asyncio
from datetime import UTC, datetime, timedelta

import structlog
from temporalio.client import Client, WorkflowExecutionStatus

from duely.billing.errors import Unavailable
from duely.billing.events import RemindersDue
from duely.ledger import outbox, overdue
from duely.ledger.outbox import Leased
from duely.operations.apply_event import Envelope, apply_event
from duely.operations.delivery.relay import Channel
from duely.operations.selling import allowances
from duely.operations.services import Services
from duely.operations.upkeep.guards import require_own_namespace
from duely.operations.upkeep.verify_workflows import described

BATCH = 200

log = structlog.get_logger()


async def run_sweeper(services: Services) -> None:
    while True:
        try:
            await sweep(services)
        except Unavailable as error:
            log.warning("the sweeper cannot work", cause=error.message)
        await asyncio.sleep(services.settings.worker.sweep_seconds)


async def sweep(services: Services) -> None:
    await require_own_namespace(services)
    late_by = timedelta(seconds=services.settings.worker.overdue_seconds)
    if woken := await overdue.wake_overdue(services.ledger, late_by, BATCH):
        log.info("waking overdue subscriptions", count=len(woken))
        services.outbox_filled.set()
    await allowances.wake_overdue(services, late_by)
    for id in await overdue.with_reminders_due(services.ledger, 5 * BATCH):
        envelope = Envelope(subscription=id, now=datetime.now(UTC))
        await apply_event(services, envelope, RemindersDue())


async def _wake(services: Services, message: Leased) -> None:
    client, id = await services.client(), message.subscription_id or ""
    if not (message.payload.get(overdue.UNLESS_BUSY) and await _is_in_a_queue(client.temporal, id)):
        await client.wake(id)


async def _is_in_a_queue(temporal: Client, id: str) -> bool:
    """At a peak it is only waiting its turn, and a signal would add to the wait."""
    run = await described(temporal, id)
    if run is None or run.status is not WorkflowExecutionStatus.RUNNING:
        return False
    details = run.raw_description
    return bool(details.pending_children) or details.HasField("pending_workflow_task")


WAKE_UPS = Channel(outbox.WAKE, _wake, at_once=50, longest_wait=timedelta(seconds=10))
