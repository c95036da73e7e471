"""One workflow for the whole life of an allowance that stands alone."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from temporalio import workflow

from duely import messages
from duely.billing.allowances.standalone import GrantCall, NextGrant
from workflows.calls import call_ledger

EVENTS_PER_RUN = 100


@workflow.defn(name=messages.ALLOWANCE_WORKFLOW)
class Allowance:
    """The ledger knows which periods are owed, so this can start again from its ID alone."""

    def __init__(self) -> None:
        self._is_woken = False

    @workflow.run
    async def run(self) -> str:
        id = workflow.info().workflow_id.removeprefix(messages.ALLOWANCE_PREFIX)
        while True:
            self._is_woken = False
            call = GrantCall(allowance=id, now=workflow.now())
            coming = await call_ledger(
                messages.GRANT_ALLOWANCE, call, NextGrant, "Grant the periods that are owed"
            )
            workflow.set_current_details(coming.details)
            if coming.wake_at is None:
                return "stopped"
            await self._sleep_until(coming.wake_at, coming.summary)
            if workflow.info().get_current_history_length() > EVENTS_PER_RUN:
                workflow.continue_as_new()

    async def _sleep_until(self, moment: datetime, summary: str) -> None:
        if (wait := moment - workflow.now()) > timedelta(0):
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._is_woken, timeout=wait, timeout_summary=summary
                )

    @workflow.signal(name=messages.WAKE_SIGNAL, description="Read the ledger again")
    def wake(self, *inputs: Any) -> None:
        self._is_woken = True
