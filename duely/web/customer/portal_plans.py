"""The portal's plan change, which charges only what it showed, and its credit entries."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from duely.billing.commands import CUSTOMER, Change
from duely.billing.errors import InvalidInput, Refused, checked
from duely.billing.orders.pricing import recurring_total
from duely.billing.plans.plan_change import Quote
from duely.billing.requests import ListEntries, Serial
from duely.operations.credits.entries import list_entries
from duely.operations.subscriptions.change_preview import plans_on_offer, quote_change
from duely.operations.subscriptions.send_command import send_command
from duely.web.customer.holdings import PRICE_WORDS
from duely.web.customer.pages import CustomerRoute
from duely.web.customer.portal import InPortal

ENTRIES_SHOWN = 50

router = APIRouter(prefix="/portal/{token}", route_class=CustomerRoute)


@router.get("/plan")
async def preview_plan(visit: InPortal, to: str) -> Response:
    offer = (await plans_on_offer(visit.services, visit.subscription)).get(to)
    if offer is None:
        return visit.back("changed")
    return await visit.page("portal/plan", offer=offer, shown=_gist(offer), **PRICE_WORDS)


@router.post("/plan")
async def change_plan(visit: InPortal) -> Response:
    services, subscription, form = visit.services, visit.subscription, visit.form
    asked = {"plan": form.get("plan"), "prorate_at": form.get("prorate_at")}
    try:
        command = checked(Change, asked | {"id": f"portal/{visit.key}/plan", "actor": CUSTOMER})
        offer = await quote_change(services, subscription, command)
        is_staying = command.plan == subscription.terms.plan
        if not is_staying and form.get("shown") != _gist(offer):
            return visit.back("changed")
        result = await send_command(services, subscription.id, command)
    except (InvalidInput, Refused) as error:
        return visit.back("processing" if error.code == "already_processing" else "changed")
    if not result.finished:
        return visit.back("processing")
    if result.decline:
        return visit.back("declined")
    if is_staying and "shown" not in form:
        return visit.back("plan_kept")
    return visit.back("plan" if offer.applies_now else "plan_scheduled")


def _gist(offer: Quote) -> str:
    """What the customer agrees to. A new price or a renewal meanwhile alters it."""
    now = offer.bill.total if offer.bill else "nothing"
    since = "now" if offer.applies_now else offer.at.date()
    return f"{now}, and {recurring_total(offer.terms)} every {offer.terms.interval} from {since}"


@router.get("/credits")
async def credit_entries(
    visit: InPortal, before: Annotated[Serial | None, Query()] = None
) -> Response:
    customer = visit.subscription.customer.id
    request = ListEntries(customer=customer, before=before, limit=ENTRIES_SHOWN + 1)
    entries = await list_entries(visit.services, request)
    return await visit.page(
        "portal/credits",
        entries=entries[:ENTRIES_SHOWN],
        older=entries[ENTRIES_SHOWN - 1].id if len(entries) > ENTRIES_SHOWN else None,
    )
