"""Leaving for the gateway's hosted page and coming back. The return itself proves nothing.

The gateway is never given the customer's link. It gets an address that can only tell how the page
ended, and a cookie remembers the way back.
"""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Cookie, Query, Request, Response

from duely.billing.answers import Outcome
from duely.billing.errors import Refused, Unavailable
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.payments.pages import PAGE_LIFE
from duely.ledger.setup_pages import find as find_setup_page
from duely.operations.access import links
from duely.operations.payments import setup_pages
from duely.operations.payments.confirm_page import confirm_page
from duely.operations.payments.payment_pages import open_payment_page
from duely.operations.services import Services
from duely.operations.subscriptions.show import require_subscription
from duely.web.customer.access import Visit, wrong_link
from duely.web.customer.pages import CustomerRoute, page
from duely.web.dependencies import WithServices
from duely.web.pages import root_of, see_other, set_private_cookie

Ending = Literal["waiting", "paid", "pending", "unpaid", "saved", "unsaved", "saved_declined"]

REFRESH_SECONDS = (2, 2, 3, 3, 5, 5, 10, 10, 20, 30, 30)
"""After these the page stops reloading itself."""

router = APIRouter(route_class=CustomerRoute)


async def leave_to_pay(visit: Visit, cycle: Cycle) -> Response:
    services, id = visit.services, visit.subscription.id
    # The same from every link, because a gateway compares a repeated request with the first.
    path = f"/return/{await links.sign(services, 'return', id, cycle.number, cycle.change)}"
    return_url = services.settings.web.base_url + path
    return _leave(
        visit, await open_payment_page(services, id, return_url, cycle=cycle.number), path
    )


async def leave_to_save(visit: Visit, *, actor: str, for_all: bool = False) -> Response:
    services, subscription = visit.services, visit.subscription
    reference = setup_pages.reference_for(services, subscription.id, visit.key)
    path = f"/return/{await links.sign(services, 'return', reference)}"
    return_url = services.settings.web.base_url + path
    url = await setup_pages.open_setup_page(
        services, subscription, reference, return_url, actor=actor, for_all=for_all
    )
    return _leave(visit, url, path)


def _leave(visit: Visit, url: str, return_path: str) -> Response:
    response = see_other(url)
    path, seconds = root_of(visit.services) + return_path, int(PAGE_LIFE.total_seconds()) * 2
    set_private_cookie(response, visit.services, "duely_home", visit.home, path, seconds)
    return response


@router.get("/return/{token}")
async def come_back(
    request: Request,
    services: WithServices,
    token: str,
    duely_home: Annotated[str, Cookie()] = "",
    waited: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    ending: Ending
    match await links.verified(services, "return", token):
        case [reference]:
            ending = await _setup_ending(services, reference)
        case [id, cycle, change]:
            ending = await _payment_ending(services, id, cycle, change)
        case _:
            raise await wrong_link(request, services)
    ours = rf"{re.escape(root_of(services))}/(checkout|portal|recovery)/[\w.-]+"
    home = duely_home if re.fullmatch(ours, duely_home, re.ASCII) else None
    if home and ending != "waiting":
        return see_other(f"{home}?notice={ending}")
    refresh = REFRESH_SECONDS[waited] if waited < len(REFRESH_SECONDS) else None
    return page(services, "returned", ending=ending, home=home, refresh=refresh, waited=waited)


async def _payment_ending(services: Services, id: str, number: int, change: int) -> Ending:
    subscription = await require_subscription(services, id, number)
    if await confirm_page(services, subscription):
        subscription = await require_subscription(services, id, number)
    cycle = subscription.cycle(number, change)
    if cycle is None:
        return "unpaid"
    if cycle.status is CycleStatus.PAID:
        return "paid"
    if attempt := cycle.open_attempt:
        return "pending" if attempt.outcome is Outcome.PENDING else "waiting"
    return "unpaid"


async def _setup_ending(services: Services, reference: str) -> Ending:
    setup = await find_setup_page(services.ledger, reference)
    setup = setup and await setup_pages.check(services, setup)
    if setup and setup.outcome is None:
        return "waiting"
    if setup is None or setup.outcome != "saved":
        return "unsaved"
    try:
        result = await setup_pages.applied(services, setup)
    except Refused:
        return "unsaved"
    except Unavailable:
        return "waiting"
    return "saved_declined" if result.decline else "saved"
