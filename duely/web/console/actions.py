"""What the buttons of a subscription's page do."""

from typing import Literal

from fastapi import Response

from duely.billing import commands
from duely.billing.errors import DuelyError, InvalidInput, NotFound, Refused, checked
from duely.billing.orders.cycle import Ticket
from duely.billing.requests import Grant, PreviewChange, Spend
from duely.client import Result
from duely.operations.credits.entries import enter_credits
from duely.operations.subscriptions.apply_event import command_digest, digest_of
from duely.operations.subscriptions.change_preview import preview_change
from duely.operations.subscriptions.send_command import send_command
from duely.operations.subscriptions.show import require_subscription
from duely.operations.support import alert_inbox
from duely.web.console.access import Visit, WithVisit, new_router
from duely.web.console.activation import HOW_TO_CHOOSE
from duely.web.console.buttons import command_button
from duely.web.console.forms import read_form
from duely.web.console.subscription import subscription_page
from duely.web.plain_commands import PLAIN_COMMANDS
from duely.web.takeover import Takeover, take_over

router = new_router()


@router.post("/subscriptions/{id}/commands/{name}")
async def give_command(visit: WithVisit, id: str, name: str) -> Response:
    if (kind := PLAIN_COMMANDS.get(name)) is None:
        raise NotFound("There is no such page")
    subscription = await require_subscription(visit.services, id)
    fields = read_form(kind, visit.form, subscription.timezone)
    from_inbox, seen = fields.pop("from", None) == "alerts", fields.pop("refunds_seen", None)
    try:
        command = checked(kind, fields | {"actor": visit.account.actor})
        result = await _send(visit, id, command, seen)
    except DuelyError as error:
        return await subscription_page(visit, id, error)
    if result.decline or not result.finished:
        return visit.go(f"/subscriptions/{id}", "declined" if result.decline else "unfinished")
    return visit.go("/alerts" if from_inbox else f"/subscriptions/{id}", "done")


async def _send(
    visit: Visit, id: str, command: commands.Command, refunds_seen: str | None
) -> Result:
    digest = command_digest(command)
    if not isinstance(command, commands.RefundPayment):
        keyed = command.model_copy(update={"id": f"console/{visit.key}/{digest}"})
        return await send_command(visit.services, id, keyed)
    if command.amount is None:  # A browser takes a space for an answer, and none would mean all.
        raise InvalidInput("amount: give the amount to refund")
    subscription = await require_subscription(visit.services, id, command.cycle)
    cycle = subscription.known_cycle(Ticket(cycle=command.cycle, change=command.change))
    if str(len(cycle.refunds)) != refunds_seen:
        message = f"Not sent: {cycle.label} has had a refund since that page was loaded"
        raise Refused("stale_page", message)
    # Not the page's key: two people who refund the same amount at once mean one refund.
    refund = command.model_copy(update={"id": f"console/{refunds_seen}/{digest}"})
    return await send_command(visit.services, id, refund)


@router.get("/subscriptions/{id}/change")
async def preview(visit: WithVisit, id: str) -> Response:
    subscription = await require_subscription(visit.services, id)
    try:
        fields = read_form(commands.Change, visit.asked, subscription.timezone)
        change = checked(commands.Change, fields | {"actor": visit.account.actor})
        quote = await preview_change(visit.services, PreviewChange(subscription=id, change=change))
    except DuelyError as error:
        return await subscription_page(visit, id, error)
    quoted = change.model_copy(update={"prorate_at": quote.prorate_at, "actor": None})
    confirm = command_button(id, "Confirm the change", quoted, tone="primary")
    return await visit.page("change", subscription=subscription, quote=quote, confirm=confirm)


@router.post("/subscriptions/{id}/activate")
async def activate(visit: WithVisit, id: str) -> Response:
    asked = checked(Takeover, visit.form)
    try:
        is_done = await take_over(visit.services, id, asked, visit.account.actor, HOW_TO_CHOOSE)
    except DuelyError as error:
        return await subscription_page(visit, id, error)
    return visit.go(f"/subscriptions/{id}", "done" if is_done else "unfinished")


@router.post("/subscriptions/{id}/links/{purpose}")
async def send_link(
    visit: WithVisit, id: str, purpose: Literal["recovery", "checkout", "portal"]
) -> Response:
    await alert_inbox.send_link(visit.services, id, purpose, visit.account.actor)
    return visit.go(f"/subscriptions/{id}", "mailed")


@router.post("/subscriptions/{id}/credits/{verb}")
async def change_credits(visit: WithVisit, id: str, verb: Literal["grant", "spend"]) -> Response:
    subscription = await require_subscription(visit.services, id)
    kind: type[Grant | Spend] = Grant if verb == "grant" else Spend
    fields = read_form(kind, visit.form, subscription.timezone)
    fields["customer"] = subscription.customer.id
    fields["key"] = f"console/{visit.key}/{digest_of(fields)}"
    try:
        await enter_credits(visit.services, checked(kind, fields), visit.account.actor)
    except DuelyError as error:
        return await subscription_page(visit, id, error)
    return visit.go(f"/subscriptions/{id}", "done")
