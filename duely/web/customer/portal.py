"""The portal's pages that only read: the overview, past orders and receipts."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from duely.billing import commands
from duely.billing.books.journal import OrderKey
from duely.billing.errors import NotFound
from duely.billing.orders.cycle import CycleStatus
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger import order_history
from duely.operations.subscriptions.projection import Projection
from duely.operations.subscriptions.show import require_subscription
from duely.web.customer.access import Visit, visit_for
from duely.web.customer.addresses import address_lines
from duely.web.customer.holdings import holdings
from duely.web.customer.pages import CustomerRoute

ORDERS_SHOWN = 12
LARGEST_ORDER = 2**63 - 1

InPortal = Annotated[Visit, visit_for("portal")]

router = APIRouter(prefix="/portal/{token}", route_class=CustomerRoute)


def offers(projection: Projection) -> dict[str, Subscription]:
    """The actions that are open to the customer, each with how things would stand after it."""
    subscription, coming = projection.subscription, projection.next_payment
    wanted: dict[str, commands.Command] = {
        "address": commands.Update(email=subscription.customer.email),
    }
    if subscription.cancelling:
        wanted["keep"] = commands.Cancel(undo=True)
    else:
        wanted["cancel"] = commands.Cancel()
        if subscription.pause:
            wanted["resume"] = commands.Resume()
        else:
            wanted["pause"] = commands.Pause()
    if not subscription.method.is_missing:
        if unpaid := subscription.overdue_cycle or coming:
            wanted["renew"] = commands.RenewNow(cycle=unpaid.number)
        if coming and subscription.skips:
            wanted["unskip"] = commands.Skip(undo=True)
        elif coming:
            wanted["skip"] = commands.Skip(cycle=coming.number)
            wanted["reschedule"] = commands.Reschedule(cycle=coming.number, to=coming.period_end)
    return {
        name: after.subscription
        for name, command in wanted.items()
        if (after := projection.after(command))
    }


def left_to_pay(subscription: Subscription) -> dict[OrderKey, int]:
    """Credits can make that less than an order's total."""
    return {
        cycle.key: cycle.owed
        for cycle in subscription.cycles
        if cycle.status in (CycleStatus.MANUAL, CycleStatus.UNPAID) and cycle.owed > 0
    }


@router.get("")
async def overview(
    visit: InPortal,
    notice: str | None = None,
    up_to: Annotated[int | None, Query(ge=1, le=LARGEST_ORDER)] = None,
) -> Response:
    async with visit.services.ledger.reading() as connection:
        orders = await order_history.latest(
            connection, visit.subscription.id, ORDERS_SHOWN + 1, up_to
        )
    return await visit.page(
        "portal/overview",
        notice=notice,
        offers=offers(visit.projection),
        orders=orders[:ORDERS_SHOWN],
        left_to_pay=left_to_pay(visit.subscription),
        older=orders[ORDERS_SHOWN].id if len(orders) > ORDERS_SHOWN else None,
        address_lines=address_lines,
        **await holdings(visit),
    )


@router.get("/orders/{number}")
async def receipt(
    visit: InPortal, number: Annotated[int, Path(ge=1, le=LARGEST_ORDER)]
) -> Response:
    services, id = visit.services, visit.subscription.id
    async with services.ledger.reading() as connection:
        found = await order_history.latest(connection, id, 1, up_to=number)
    if not found or (order := found[0]).id != number:
        raise NotFound(f"{id} has no order {number}")
    subscription = await require_subscription(services, id, order.cycle)
    return await replace(visit, subscription=subscription).page(
        "portal/receipt",
        order=order,
        cycle=subscription.cycle(order.cycle, order.change),
        left_to_pay=left_to_pay(subscription).get((order.cycle, order.change)),
        address_lines=address_lines,
    )
