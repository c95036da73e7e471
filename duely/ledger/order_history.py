"""Orders as their customer sees them: as placed, with how their cycle stands today."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import Text, bindparam, cast, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.orders.cycle import CycleStatus
from duely.billing.orders.lines import Bill
from duely.billing.subscriptions.customer import Address, Customer
from duely.ledger.tables.shops import shop_orders
from duely.ledger.tables.subscriptions import cycles, orders

_SHOWN_NUMBER = func.coalesce(shop_orders.c.shop_number, cast(orders.c.number, Text))
_OF_SUBSCRIPTION = (
    select(*(column for column in orders.c if column is not orders.c.number), cycles.c.status)
    .add_columns(orders.c.number.label("id"), _SHOWN_NUMBER.label("number"))
    .select_from(orders.join(cycles).outerjoin(shop_orders))
    .where(orders.c.subscription_id == bindparam("id"))
    .order_by(orders.c.number.desc())
)
_OF_CYCLE = _OF_SUBSCRIPTION.where(
    orders.c.cycle == bindparam("cycle"), orders.c.change == bindparam("change")
)


class PastOrder(BaseModel):
    id: int
    number: str
    """The shop's, where it has the order."""
    cycle: int
    change: int
    status: CycleStatus
    placed_at: datetime
    period_start: datetime
    period_end: datetime
    bill: Bill
    customer: Customer
    billing_address: Address | None
    shipping_address: Address | None


async def of_cycle(
    connection: AsyncConnection, subscription: str, cycle: int, change: int
) -> PastOrder | None:
    keys = {"id": subscription, "cycle": cycle, "change": change}
    row = (await connection.execute(_OF_CYCLE, keys)).first()
    return PastOrder.model_validate(row._asdict()) if row else None


async def latest(
    connection: AsyncConnection, subscription: str, most: int, up_to: int | None = None
) -> list[PastOrder]:
    """Newest first, from the order whose ID is `up_to`."""
    query = _OF_SUBSCRIPTION.where(orders.c.number <= up_to) if up_to else _OF_SUBSCRIPTION
    rows = await connection.execute(query.limit(most), {"id": subscription})
    return [PastOrder.model_validate(row._asdict()) for row in rows]
