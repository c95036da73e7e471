"""The alerts inbox and the emergency brake."""

from contextlib import suppress
from typing import Annotated

from fastapi import Path, Response

from duely.billing.errors import DuelyError, NotFound, Refused, checked
from duely.billing.values import Text, Value
from duely.operations.notifications import webhook_queue
from duely.operations.safeguards import charging
from duely.operations.support import alert_inbox
from duely.operations.support.lists import Paging
from duely.web.console.access import Visit, WithVisit, new_router
from duely.web.console.filters import keeping_the_form
from duely.web.console.remedies import START_CHARGING, STOP_CHARGING, remedies
from duely.web.console.rendering import Message
from duely.web.errors import status_of

router = new_router()


class _Stop(Value):
    reason: Text


@router.get("/alerts")
async def inbox(visit: WithVisit) -> Response:
    return await _page(visit)


async def _page(visit: Visit, error: DuelyError | None = None) -> Response:
    async with keeping_the_form(visit, "alerts", stop=STOP_CHARGING, start=START_CHARGING):
        paging = visit.query(Paging)
    alerts = await alert_inbox.inbox(visit.services, paging)
    status = await charging.status(visit.services)
    return await visit.page(
        "alerts",
        status_of(error.code) if error else 200,
        rows=[(alert, remedies(visit, alert, status)) for alert in alerts],
        stop=STOP_CHARGING,
        start=START_CHARGING,
        error=error and error.message,
    )


@router.post("/alerts/{id}/dismiss")
async def dismiss(visit: WithVisit, id: Annotated[int, Path(ge=1, lt=2**53)]) -> Response:
    try:
        with suppress(NotFound):  # As after a double click.
            await alert_inbox.dismiss(visit.services, id, visit.account.actor)
    except Refused as error:
        return await _page(visit, error)
    return await visit.tell("/alerts", Message("good", "That alert is closed."))


@router.post("/charging/stop")
async def stop_charging(visit: WithVisit) -> Response:
    await charging.stop(visit.services, checked(_Stop, visit.form).reason, visit.account.actor)
    return await visit.tell("/alerts", Message("warn", "Charging is stopped, for everyone."))


@router.post("/charging/start")
async def start_charging(visit: WithVisit) -> Response:
    try:
        if id := visit.form.get("id"):
            status = await charging.start_one(visit.services, id, visit.account.actor)
        else:
            status = await charging.start(visit.services, visit.account.actor)
    except Refused as error:
        return await _page(visit, error)
    lifted = f"The stop of {id} is lifted" if id else "The stop is lifted"
    message = (
        Message("warn", f"{lifted}, but charging is still stopped for everyone.")
        if status.stopped
        else Message("good", f"{lifted}, and what has waited goes out now.")
    )
    return await visit.tell("/alerts", message)


@router.post("/charging/retry")
async def retry_config_declines(visit: WithVisit) -> Response:
    count = await charging.retry_config_declines(visit.services, visit.account.actor)
    message = (
        Message("good", f"Subscriptions being retried: {count:,}. The alert goes once one is paid.")
        if count
        else Message("warn", "No subscription is waiting for such a retry.")
    )
    return await visit.tell("/alerts", message)


@router.post("/webhooks/retry")
async def retry_webhooks(visit: WithVisit) -> Response:
    retried = await webhook_queue.retry(visit.services, visit.form.get("endpoint", ""))
    text = f"Events queued for delivery again: {retried.queued:,}."
    return await visit.tell("/alerts", Message("good", text))
