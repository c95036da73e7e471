"""One attempt at one cycle: the charge, then the order."""

from temporalio import workflow
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from duely import messages
from duely.billing.answers import Outcome
from duely.messages import Booking, BookingCall, CycleRun
from workflows import cancellation
from workflows.calls import call_gateway, call_ledger

CHARGE_TRIES = 8
"""After these the run fails, and its parent starts it again later for the same attempt."""

COVERING = (Outcome.PAID, Outcome.PENDING, None)
DETAILS = (
    "Neither *Request Cancellation* nor *Terminate* stops a charge here. "
    "Cancel or pause the subscription, which is this workflow's parent."
)


@workflow.defn(name="Cycle")
class Cycle:
    """Completes only if the cycle is covered, so Temporal refuses this ID ever after."""

    @workflow.run
    async def run(self, run: CycleRun) -> Booking:
        workflow.set_current_details(DETAILS)
        return await cancellation.uninterrupted(self._collect(run))

    async def _collect(self, run: CycleRun) -> Booking:
        collect, label = run.collect, run.collect.ticket.label
        outcome = None
        if collect.ticket.attempt:
            outcome = await call_gateway(
                messages.CHARGE,
                run,
                Outcome,
                collect.summary,
                gateway=collect.gateway,
                tries=CHARGE_TRIES,
            )

        if outcome in COVERING:
            booking = await self._book(run, messages.PLACE_ORDER, f"Place the order for {label}")
        else:
            booking = await self._book(
                run, messages.RECORD_DECLINE, f"Record that {label} is not paid"
            )
        if booking.outcome in COVERING:
            return booking

        decline = booking.decline
        raise ApplicationError(
            f"Declined: {decline.code} ({decline.decline_class})" if decline else "No money moved",
            type="Declined" if decline else "NotSent",
            non_retryable=True,
            category=ApplicationErrorCategory.BENIGN,
        )

    async def _book(self, run: CycleRun, activity: str, summary: str) -> Booking:
        call = BookingCall(
            subscription=run.subscription,
            now=workflow.now(),
            ticket=run.collect.ticket,
        )
        return await call_ledger(activity, call, Booking, summary)
