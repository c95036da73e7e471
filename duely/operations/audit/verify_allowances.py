"""Compares the allowances that stand alone with their workflows."""

from typing import Any

from sqlalchemy import select

from duely import messages
from duely.billing.allowances.standalone import AllowanceState
from duely.ledger.tables.catalogue import allowances
from duely.ledger.tables.timeline import outbox
from duely.operations.audit import runs
from duely.operations.audit.differences import Difference, Fix
from duely.operations.audit.tally import Tally
from duely.operations.audit.verify_workflows import overdue_before
from duely.operations.batches import Progress
from duely.operations.credits.allowances import CHANNEL
from duely.operations.services import Services

# A wake-up that has yet to be tried is about to start the workflow, as for a new allowance.
_ABOUT_TO_WAKE = select(outbox.c.payload["allowance"].as_string()).where(
    outbox.c.channel == CHANNEL, outbox.c.delivered_at.is_(None), outbox.c.last_error.is_(None)
)
_GRANTING = select(
    allowances.c.id, allowances.c.state, allowances.c.id.in_(_ABOUT_TO_WAKE).label("is_waking")
).where(allowances.c.wake_at.is_not(None))


async def compare_allowances(services: Services, progress: Progress) -> list[Difference]:
    temporal, found = (await services.client()).temporal, []
    listed = {run.id async for run in runs.listed_as_running(temporal, messages.ALLOWANCE_WORKFLOW)}

    async def lacks_workflow(row: Any) -> bool:
        workflow_id = messages.ALLOWANCE_PREFIX + row.id
        if workflow_id in listed or row.is_waking:
            return False
        if runs.is_running(await runs.described(temporal, workflow_id)):
            return False
        # It may have been stopped while Temporal was asked.
        async with services.ledger.reading() as connection:
            return bool(await connection.scalar(_GRANTING.where(allowances.c.id == row.id)))

    async def compare(row: Any) -> None:
        # Not the column, which the sweeper moves on after each wake-up.
        due_at = AllowanceState.model_validate(row.state).wake_at
        if await lacks_workflow(row):
            kind, message = "no_workflow", "has no workflow running"
        elif due_at and due_at < overdue_before(services):
            kind, message = "overdue", f"has owed a grant since {due_at:%Y-%m-%d %H:%M} UTC"
        else:
            return
        message = f"Allowance {row.id} {message}"
        found.append(Difference(kind=kind, allowance=row.id, message=message, fix=Fix.WAKE))

    tally = Tally(progress, "Comparing allowances with Temporal")
    await tally.for_each_row(services.ledger, _GRANTING, allowances.c.id, compare)
    return found
