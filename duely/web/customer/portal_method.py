"""Changing the payment method, which charges what is overdue on each subscription that gets it."""

from fastapi import APIRouter, Response

from duely.billing.commands import CUSTOMER
from duely.ledger import subscriptions
from duely.ledger.setup_pages import siblings
from duely.notify.formats import about
from duely.operations.subscriptions.projection import Projection
from duely.web import seals
from duely.web.customer.access import Visit
from duely.web.customer.outcomes import CHANGED
from duely.web.customer.outlook import Outlook, with_new_method
from duely.web.customer.pages import CustomerRoute
from duely.web.customer.portal import InPortal
from duely.web.customer.returning import leave_to_save

router = APIRouter(prefix="/portal/{token}", route_class=CustomerRoute)


@router.get("/method")
async def method_form(visit: InPortal) -> Response:
    if not (after := _outlook(visit.projection)):
        return await visit.back(CHANGED)
    merchant, others = visit.services.settings.merchant, await _others(visit)
    return await visit.page(
        "portal/method",
        after=after,
        others=[about(merchant, each.subscription) | {"at_once": each.at_once} for each in others],
        promised=_gist(after, others),
    )


@router.post("/method")
async def change_method(visit: InPortal) -> Response:
    after = _outlook(visit.projection)
    if not (after and seals.holds(visit.form.get("promised"), _gist(after, await _others(visit)))):
        return await visit.back(CHANGED)
    return await leave_to_save(visit, actor=CUSTOMER, for_all="all" in visit.form)


def _outlook(projection: Projection) -> Outlook | None:
    return with_new_method(projection) if projection.may_change_method else None


async def _others(visit: Visit) -> list[Outlook]:
    """Of the customer's other subscriptions that could have the new method too."""
    async with visit.services.ledger.snapshot() as connection:
        ids = list(await siblings(connection, visit.subscription))
        others = await subscriptions.load_many(connection, ids)
    outlooks = (_outlook(Projection(visit.services, other)) for other in others)
    return [outlook for outlook in outlooks if outlook]


def _gist(after: Outlook, others: list[Outlook]) -> str:
    in_order = sorted(others, key=lambda each: each.subscription.id)
    return " ".join(each.gist(each.subscription.id) for each in (after, *in_order))
