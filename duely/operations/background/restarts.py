"""Terminating or resetting a workflow changes no subscription, so Temporal should not say so."""

from datetime import timedelta

import structlog

from duely import messages, real_time
from duely.ledger import subscription_scans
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

    async def wake(workflow_id: str) -> None:
        id = workflow_id.removeprefix(messages.SUBSCRIPTION_PREFIX)
        if (row := await subscription_scans.schedule_of(services.ledger, id)) and needs_workflow(
            row
        ):
            log.warning("its workflow was terminated or reset, and it goes on", subscription=id)
            await client.wake(id)

    await for_each({found[run_id] for run_id in found.keys() - handled}, wake)
    return set(found)
