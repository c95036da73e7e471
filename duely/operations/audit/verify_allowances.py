"""Compares the allowances that stand alone with their workflows."""

from duely import messages
from duely.ledger import allowances
from duely.ledger.allowances import Granting
from duely.operations.audit import runs
from duely.operations.audit.differences import Difference, Fix
from duely.operations.audit.tally import Tally
from duely.operations.audit.verify_workflows import overdue_before
from duely.operations.batches import Progress
from duely.operations.services import Services


async def compare_allowances(services: Services, progress: Progress) -> list[Difference]:
    temporal, found = (await services.client()).temporal, []
    listed = {run.id async for run in runs.listed_as_running(temporal, messages.ALLOWANCE_WORKFLOW)}

    async def lacks_workflow(allowance: Granting) -> bool:
        workflow_id = messages.ALLOWANCE_PREFIX + allowance.id
        if workflow_id in listed or allowance.is_waking:
            return False
        if runs.is_running(await runs.described(temporal, workflow_id)):
            return False
        # It may have been stopped while Temporal was asked.
        return await allowances.is_granting(services.ledger, allowance.id)

    async def compare(allowance: Granting) -> None:
        # Not the column, which the sweeper moves on after each wake-up.
        due_at = allowance.state.wake_at
        if await lacks_workflow(allowance):
            kind, message = "no_workflow", "has no workflow running"
        elif due_at and due_at < overdue_before(services):
            kind, message = "overdue", f"has owed a grant since {due_at:%Y-%m-%d %H:%M} UTC"
        else:
            return
        message = f"Allowance {allowance.id} {message}"
        found.append(Difference(kind=kind, allowance=allowance.id, message=message, fix=Fix.WAKE))

    tally = Tally(progress, "Comparing allowances with Temporal")
    await tally.for_each_in(allowances.granting(services.ledger), compare)
    return found
