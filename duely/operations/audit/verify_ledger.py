"""Compares the ledger with itself, and with the namespace that it is under."""

from collections.abc import AsyncIterator

from sqlalchemy import and_, select

from duely.billing.effects import AlertKind
from duely.billing.orders.cycle import COVERED
from duely.ledger import brake
from duely.ledger.tables.installation import installation
from duely.ledger.tables.subscriptions import cycles, orders
from duely.ledger.tables.timeline import alerts
from duely.operations.audit.differences import Difference, Fix
from duely.operations.safeguards.guards import namespace_id
from duely.operations.services import Services

_NEEDS_STAFF = (AlertKind.DOUBLE_CHARGE, AlertKind.UNKNOWN_ATTEMPT, AlertKind.WRONG_AMOUNT)


async def within_the_ledger(services: Services) -> AsyncIterator[Difference]:
    its_order = and_(
        orders.c.subscription_id == cycles.c.subscription_id,
        orders.c.cycle == cycles.c.number,
        orders.c.change == cycles.c.change,
    )
    badly_ordered = (
        select(cycles.c.subscription_id, cycles.c.number)
        .outerjoin(orders, its_order)
        .where(cycles.c.status.in_(COVERED), orders.c.total.is_distinct_from(cycles.c.total))
    )
    unsettled = select(alerts).where(alerts.c.cleared_at.is_(None), alerts.c.kind.in_(_NEEDS_STAFF))
    current = await namespace_id(services)
    async with services.ledger.reading() as connection:
        if await connection.scalar(select(installation.c.namespace_id)) not in (None, current):
            message = "This ledger was billed through another Temporal namespace"
            yield Difference(kind="foreign_namespace", message=message, fix=Fix.ADOPT)
        for stop in await brake.standing_stops(connection):
            if stop.cause == "restored":
                yield Difference(kind="ledger_behind", message=stop.message, fix=Fix.RECONCILE)
        for id, number in await connection.execute(badly_ordered):
            message = f"Cycle {number} has no order for its total"
            yield Difference(kind="order", subscription=id, message=message)
        for alert in await connection.execute(unsettled):
            yield Difference(
                kind=alert.kind, subscription=alert.subscription_id, message=alert.message
            )
