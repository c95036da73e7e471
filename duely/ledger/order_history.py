"""Orders as their customer sees them: as placed, with how their cycle stands today."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.orders.cycle import CycleStatus
from duely.billing.orders.lines import Bill
from duely.billing.subscriptions.customer import Address, Customer
from duely.ledger.tables.shops import shop_orders
from duely.ledger.tables.subscriptions import cycles, orders

_OF_SUBSCRIPTION = (
    select(orders, cycles.c.status, shop_orders.c.shop_number)
    .select_from(orders.join(cycles).outerjoin(shop_orders))
    .where(orders.c.subscription_id == bindparam("id"))
    .order_by(orders.c.number.desc())
)
_OF_CYCLE = _OF_SUBSCRIPTION.where(
    orders.c.cycle == bindparam("cycle"), orders.c.change == bindparam("change")
)


class PastOrder(BaseModel):
    id: int = Field(validation_alias="number")
    shop_number: str | None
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

    @property
    def number(self) -> int | str:
        """The one that its customer knows."""
        return self.shop_number or self.id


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
