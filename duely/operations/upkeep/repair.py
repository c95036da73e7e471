"""Mends what `verify` found, where that is safe. It never sends a charge."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select, update
from temporalio.client import WorkflowExecutionStatus

from duely import messages
from duely.billing import commands, steps
from duely.billing.answers import RefundStatus
from duely.billing.events import Event, InDoubt
from duely.billing.status import Status
from duely.billing.subscription import Subscription
from duely.ledger.tables.installation import installation
from duely.ledger.tables.subscriptions import refunds, subscriptions
from duely.operations.apply_event import Envelope, apply_event, digest_of
from duely.operations.batches import Progress, for_each, pages
from duely.operations.send_command import post_event
from duely.operations.services import Services
from duely.operations.show import require_subscription
from duely.operations.upkeep import charging, verify_workflows
from duely.operations.upkeep.differences import Difference, Fix
from duely.operations.upkeep.guards import namespace_id, stop_for_restore
from duely.operations.upkeep.verify_payments import Auditor

ACTOR = "repair"
DECLARED_RESTORE = Difference(
    kind="ledger_behind", message="The ledger was restored", fix=Fix.RECONCILE
)


def plan(differences: Sequence[Difference], *, adopt: bool) -> list[Difference]:
    """Under another namespace nothing is touched, unless that namespace is being adopted."""
    if not adopt and any(difference.fix is Fix.ADOPT for difference in differences):
        return []
    return [difference for difference in differences if difference.fix]


async def repair(services: Services, planned: Sequence[Difference], progress: Progress) -> None:
    """Safe to run again after an interruption: charging stays stopped until the end."""
    client, fixes = await services.client(), {difference.fix for difference in planned}
    reconciling = bool(fixes & {Fix.RECONCILE, Fix.TERMINATE})
    done = 0

    async def mend(difference: Difference) -> None:
        nonlocal done
        id = difference.subscription or ""
        match difference.fix:
            case Fix.TERMINATE:
                await _terminate(services, id)
            case Fix.WAKE if not reconciling:
                await client.wake(id)
            case Fix.RECORD if not reconciling:
                await post_event(services, id, _event_id(difference.event), difference.event, ACTOR)
        done += 1
        progress(f"Mended {done} of {len(planned)}")

    if reconciling:
        await stop_for_restore(services)
    await for_each(planned, mend)
    if reconciling:
        await _reconcile_all(services, progress)
    if Fix.ADOPT in fixes:
        adopted = update(installation).values(namespace_id=await namespace_id(services))
        async with services.ledger.statement() as connection:
            await connection.execute(adopted)
    if reconciling or Fix.ADOPT in fixes:
        await charging.release(services, ("restored", "foreign"), ACTOR)


async def _reconcile_all(services: Services, progress: Progress) -> None:
    # A refund that the backup has as unsent may have gone out since, so it is only looked up.
    unsent = (refunds.c.status == RefundStatus.PENDING) & (refunds.c.sends == 0)
    async with services.ledger.statement() as connection:
        await connection.execute(update(refunds).where(unsent).values(sends=1))
    auditor, count = Auditor(services), 0
    query = select(
        subscriptions.c.id, subscriptions.c.state, subscriptions.c.status, subscriptions.c.wake_at
    )

    async def reconcile(row: Any) -> None:
        if verify_workflows.needs_workflow(row):
            await _reconcile(services, auditor, row)

    async for rows in pages(services.ledger, query, subscriptions.c.id):
        progress(f"Reconciling: {count} subscriptions so far")
        await for_each(rows, reconcile)
        count += len(rows)


async def _reconcile(services: Services, auditor: Auditor, row: Any) -> None:
    """With its workflow ended, nothing else applies events to this subscription."""
    client = await services.client()
    standing = await verify_workflows.remembered(client.temporal, row.id)
    subscription = await require_subscription(services, row.id)
    is_due = row.wake_at is not None and row.wake_at <= datetime.now(UTC)
    has_lost_something = standing is not None and standing.revision > subscription.revision
    if not (has_lost_something or is_due or standing is None):
        return

    async def apply(event: Event, event_id: str) -> None:
        envelope = Envelope(
            subscription=row.id, event_id=event_id, now=datetime.now(UTC), actor=ACTOR, unheard=True
        )
        await apply_event(services, envelope, event)

    await _terminate(services, row.id)
    if has_lost_something or is_due:
        await apply(InDoubt(doubt="restored"), f"restored/{subscription.revision}")
    async for found in auditor.unrecorded_payments(subscription):
        await apply(found.event, _event_id(found.event))
    if standing and has_lost_something and (wish := _lost_wish(subscription, standing)):
        await apply(wish, f"wish/{standing.revision}")
    await client.wake(row.id)


def _lost_wish(subscription: Subscription, standing: steps.Standing) -> commands.Command | None:
    """A cancellation or pause that only the workflow remembers, and that must still hold."""
    match standing.step:
        case steps.Ended(at=None) if standing.status is Status.CANCELLED:
            return commands.Cancel(now=True)
        case steps.Ended() if subscription.has_next_cycle and subscription.ends_at is None:
            return commands.Cancel()
        case steps.Paused(at=until) if until is None or until > standing.clock.reading(
            datetime.now(UTC)
        ):
            return commands.Pause(until=until)
        case _:
            return None


async def _terminate(services: Services, id: str) -> None:
    handle = (await services.client()).temporal.get_workflow_handle(
        messages.subscription_workflow_id(id)
    )
    if (
        await verify_workflows.status_of((await services.client()).temporal, id)
        is WorkflowExecutionStatus.RUNNING
    ):
        await handle.terminate(reason="duely repair: the ledger was restored")


def _event_id(event: Event) -> str:
    return f"repair/{digest_of(event)}"
