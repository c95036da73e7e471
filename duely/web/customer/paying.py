"""The recovery page, hosted signup, and what every kind of link can post."""

from dataclasses import replace
from typing import Annotated, get_args

from fastapi import APIRouter, Response

from duely.billing.errors import Refused
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.operations.access.links import Purpose
from duely.operations.outbox.mail import mail_fresh_link
from duely.operations.payments.confirm_page import confirm_page
from duely.operations.subscriptions.show import require_subscription
from duely.web.customer.access import Pass, Visit, pass_for, visit_for
from duely.web.customer.pages import CustomerRoute
from duely.web.customer.returning import leave_to_pay, leave_to_save

router = APIRouter(route_class=CustomerRoute)


@router.get("/recovery/{token}")
async def recovery(
    visit: Annotated[Visit, visit_for("recovery")], notice: str | None = None
) -> Response:
    return await _recovery_page(await _up_to_date(visit), notice)


@router.get("/checkout/{token}")
async def checkout(
    visit: Annotated[Visit, visit_for("checkout")], notice: str | None = None
) -> Response:
    visit = await _up_to_date(visit)
    if _owed(visit):
        return await _recovery_page(visit, notice)
    # A coupon or a signup fee can make the first payment a poor guide to the rest.
    second = next(
        (cycle for cycle in visit.projection.payments_to_come() if cycle.number > 1), None
    )
    return await visit.page("checkout", notice=notice, second=second)


async def _recovery_page(visit: Visit, notice: str | None) -> Response:
    subscription, owed = visit.subscription, _owed(visit)
    cycle = owed or subscription.cycle(visit.grant.cycle or 0)
    if cycle and cycle.status is CycleStatus.PENDING:
        state = "pending"
    elif not owed:
        state = "paid" if cycle and cycle.status is CycleStatus.PAID else "settled"
    elif subscription.collection:
        state = "processing"
    else:
        state = "owed" if visit.projection.payable else "unpayable"
    can_mail = visit.services.settings.mail.sends("fresh_link")
    return await visit.page("recovery", state=state, cycle=cycle, notice=notice, can_mail=can_mail)


async def _pay(visit: Visit) -> Response:
    """Only ever on a POST: mail scanners follow links, and an open page is the cycle's attempt."""
    visit = await _up_to_date(visit)
    projection, purpose = visit.projection, visit.grant.purpose
    is_signing_up = projection.awaits_method and purpose != "recovery"
    cycle = projection.payable if is_signing_up or _owed(visit) else None
    if not (cycle or is_signing_up) or visit.form.get("cycle") != (cycle and str(cycle.number)):
        return visit.back()
    if not (cycle and projection.pays_on_page):
        # Setting the method charges whatever is owed. Paying is open to every customer.
        return await leave_to_save(visit, actor="checkout" if is_signing_up else "recovery")
    try:
        return await leave_to_pay(visit, cycle)
    except Refused:
        return visit.back("processing")


async def _up_to_date(visit: Visit) -> Visit:
    """A customer who paid and closed the tab is not asked to pay again."""
    services, grant = visit.services, visit.grant
    if not await confirm_page(services, visit.subscription):
        return visit
    subscription = await require_subscription(services, grant.subscription, grant.cycle)
    return replace(visit, subscription=subscription)


def _owed(visit: Visit) -> Cycle | None:
    """A link from an old mail is no way into a later cycle."""
    overdue = visit.subscription.overdue_cycle
    named = 1 if visit.grant.purpose == "checkout" else visit.grant.cycle
    return overdue if overdue and (named is None or overdue.number <= named) else None


def _add_posts(purpose: Purpose) -> None:
    @router.post(f"/{purpose}/{{token}}/pay")
    async def pay(visit: Annotated[Visit, visit_for(purpose)]) -> Response:
        return await _pay(visit)

    @router.post(f"/{purpose}/{{token}}/fresh")
    async def fresh(link: Annotated[Pass, pass_for(purpose)]) -> Response:
        await mail_fresh_link(link.services, link.grant.subscription, purpose)
        return await link.page("link_sent")


for _purpose in get_args(Purpose):
    _add_posts(_purpose)
