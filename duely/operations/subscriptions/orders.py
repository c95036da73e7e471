"""Reading orders."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.calendar import local
from duely.billing.errors import NotFound
from duely.billing.money import to_major
from duely.billing.orders.cycle import CycleStatus
from duely.billing.orders.pricing import Bill
from duely.billing.subscriptions.customer import Address, Customer
from duely.billing.values import Value
from duely.ledger.tables.subscriptions import cycles, orders, subscriptions
from duely.operations.services import Services
from duely.operations.subscriptions.views import LineView, line_views

_ORDERS = (
    select(orders, cycles.c.status, subscriptions.c.state["timezone"].as_string().label("zone"))
    .select_from(orders.join(cycles).join(subscriptions))
    .order_by(orders.c.number)
)


class OrderView(Value):
    """An order is never edited, but `status` follows its cycle."""

    id: int
    subscription_id: str
    cycle: int
    change: int
    status: CycleStatus
    at_checkout: bool
    placed_at: datetime
    period_start: datetime
    period_end: datetime
    currency: str
    total: Decimal
    tax: Decimal
    lines: list[LineView]
    customer: Customer
    billing_address: Address | None
    shipping_address: Address | None


async def list_orders(
    services: Services,
    *,
    subscription: str | None = None,
    customer: str | None = None,
    after: int = 0,
    limit: int = 1000,
) -> list[OrderView]:
    conditions = [orders.c.number > after]
    if subscription:
        conditions.append(orders.c.subscription_id == subscription)
    if customer:
        conditions.append(subscriptions.c.customer_id == customer)
    async with services.ledger.reading() as connection:
        return await find_orders(connection, conditions, limit)


async def show_order(services: Services, id: int) -> OrderView:
    async with services.ledger.reading() as connection:
        found = await find_orders(connection, [orders.c.number == id])
    if not found:
        raise NotFound(f"There is no order {id}")
    return found[0]


async def find_orders(
    connection: AsyncConnection, conditions: Sequence[ColumnElement[bool]], limit: int | None = None
) -> list[OrderView]:
    return [_view(row) for row in await connection.execute(_ORDERS.where(*conditions).limit(limit))]


def _view(row: Row[Any]) -> OrderView:
    bill = Bill.model_validate(row.bill)
    return OrderView(
        id=row.number,
        subscription_id=row.subscription_id,
        cycle=row.cycle,
        change=row.change,
        status=row.status,
        at_checkout=row.at_checkout,
        placed_at=local(row.placed_at, row.zone),
        period_start=local(row.period_start, row.zone),
        period_end=local(row.period_end, row.zone),
        currency=bill.currency,
        total=bill.total.major,
        tax=to_major(bill.tax, bill.currency),
        lines=line_views(bill),
        customer=row.customer,
        billing_address=row.billing_address,
        shipping_address=row.shipping_address,
    )
