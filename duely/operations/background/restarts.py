"""Terminating or resetting a workflow changes no subscription, so Temporal should not say so."""

from datetime import timedelta

import structlog

from duely import messages, real_time
from duely.ledger import outbox, subscription_scans
from duely.operations.audit import runs
from duely.operations.audit.verify_workflows import needs_workflow
from duely.operations.batches import for_each
from duely.operations.services import Services

LOOK_BACK = timedelta(minutes=15)
"""Covers the lag of Temporal's index and a worker's restart. Any older is woken once overdue."""

log = structlog.get_logger()


async def wake_terminated(services: Services, handled: set[str]) -> set[str]:
    """Gives the IDs of the runs that it found, which are `handled` the next time.

    A reset terminates a run too, and its successor knows only what held at the reset's point.
    """
    client, pause = await services.client(), services.settings.worker.sweep_seconds
    since = real_time.now() - LOOK_BACK - timedelta(seconds=pause)
    found = {run.run_id: run.id async for run in runs.listed_as_terminated(client.temporal, since)}

    async def wake(run_id: str) -> None:
        id = found[run_id].removeprefix(messages.SUBSCRIPTION_PREFIX)
        row = await subscription_scans.schedule_of(services.ledger, id)
        if row and needs_workflow(row):
            log.warning("its workflow was terminated or reset, and it goes on", subscription=id)
            # Every worker finds it, and the key makes one wake-up of that.
            once = outbox.Outgoing(outbox.WAKE, id, key=f"terminated/{run_id}")
            async with services.ledger.statement() as connection:
                await outbox.add(connection, [once])
            services.outbox_filled.set()

    await for_each(found.keys() - handled, wake)
    return set(found)
