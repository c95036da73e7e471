"""The portal's forms and buttons. Each becomes a command from the actor `customer`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

from fastapi import APIRouter, Response

from duely import real_time
from duely.billing import commands
from duely.billing.calendar import local
from duely.billing.commands import CUSTOMER
from duely.billing.errors import InvalidInput, NotFound, Refused, checked
from duely.billing.values import LATEST
from duely.ledger.setup_pages import siblings
from duely.operations.subscriptions.send_command import send_command
from duely.web.customer.access import Visit
from duely.web.customer.addresses import COUNTRIES, read_address
from duely.web.customer.pages import CustomerRoute
from duely.web.customer.portal import InPortal, offers
from duely.web.customer.returning import leave_to_save

router = APIRouter(prefix="/portal/{token}", route_class=CustomerRoute)


@dataclass(frozen=True)
class Action:
    kind: type[commands.Command]
    fields: Callable[[Visit], dict[str, Any]] = lambda visit: {}
    has_page: bool = False


ACTIONS = {
    "pause": Action(
        commands.Pause, lambda visit: {"until": _day(visit, required=False)}, has_page=True
    ),
    "resume": Action(commands.Resume),
    "cancel": Action(commands.Cancel, has_page=True),
    "keep": Action(commands.Cancel, lambda visit: {"undo": True}),
    "skip": Action(commands.Skip),
    "unskip": Action(commands.Skip, lambda visit: {"undo": True}),
    "renew": Action(commands.RenewNow),
    "reschedule": Action(
        commands.Reschedule, lambda visit: {"to": _day(visit, required=True)}, has_page=True
    ),
    "address": Action(
        commands.Update,
        lambda visit: {_which_address(visit): read_address(visit.form)},
        has_page=True,
    ),
}


@router.get("/method")
async def method_form(visit: InPortal) -> Response:
    if not visit.projection.may_change_method:
        return visit.back("changed")
    async with visit.services.ledger.reading() as connection:
        others = len(await siblings(connection, visit.subscription))
    return await visit.page("portal/method", others=others)


@router.post("/method")
async def change_method(visit: InPortal) -> Response:
    if not visit.projection.may_change_method:
        return visit.back("changed")
    return await leave_to_save(visit, actor=CUSTOMER, for_all="all" in visit.form)


@router.get("/{action}")
async def ask(
    visit: InPortal, action: str, which: Literal["billing", "shipping"] = "billing"
) -> Response:
    if not (action in ACTIONS and ACTIONS[action].has_page):
        raise NotFound("There is no such page")
    address = getattr(visit.subscription, f"{which}_address")
    values = dict(address or {"name": visit.subscription.customer.name})
    return await _form(visit, action, values | {"which": which})


@router.post("/{action}")
async def act(visit: InPortal, action: str) -> Response:
    seen, subscription = visit.form.get("cycle", ""), visit.subscription
    if action not in ACTIONS or not (seen.isdecimal() and len(seen) < 10):
        raise NotFound("There is no such form")
    try:
        kind, fields = ACTIONS[action].kind, ACTIONS[action].fields(visit)
        if "cycle" in kind.model_fields:
            fields["cycle"] = int(seen)
        elif kind is not commands.Update and int(seen) != subscription.next_cycle:
            # A renewal came in between, so the dates and amounts on the page no longer hold.
            return visit.back("changed")
        sender = {"id": f"portal/{visit.key}/{action}", "actor": CUSTOMER}
        result = await send_command(visit.services, subscription.id, checked(kind, fields | sender))
    except InvalidInput as error:
        if not ACTIONS[action].has_page:
            return visit.back("changed")
        return await _form(visit, action, visit.form, error.message)
    except Refused as error:
        return visit.back("processing" if error.code == "already_processing" else "changed")
    if not result.finished:
        return visit.back("processing")
    return visit.back("declined" if result.decline and action in ("renew", "resume") else action)


async def _form(
    visit: Visit, action: str, values: dict[str, Any], error: str | None = None
) -> Response:
    after = offers(visit.projection).get(action)
    if after is None:
        return visit.back("changed")
    return await visit.page(
        f"portal/{action}",
        400 if error else 200,
        after=after,
        values=values,
        error=error,
        tomorrow=_tomorrow(visit),
        countries=COUNTRIES,
    )


def _which_address(visit: Visit) -> str:
    return "shipping_address" if visit.form.get("which") == "shipping" else "billing_address"


def _day(visit: Visit, *, required: bool) -> datetime | None:
    """The chosen day, at the time of day at which the subscription renews."""
    if "day" not in visit.form and not required:
        return None
    try:
        day = date.fromisoformat(visit.form.get("day", ""))
    except ValueError:
        raise InvalidInput("Please give a date.") from None
    if not _tomorrow(visit) <= day < LATEST.date():
        raise InvalidInput("Please choose a day from tomorrow on.")
    anchor = local(visit.subscription.anchor.at, visit.subscription.timezone)
    return datetime.combine(day, anchor.timetz())


def _tomorrow(visit: Visit) -> date:
    subscription = visit.subscription
    now = subscription.clock.reading(real_time.now())
    return local(now, subscription.timezone).date() + timedelta(days=1)
