"""All that staff see of one subscription."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from duely.billing.orders.cycle import Cycle
from duely.billing.requests import CreditEntryView, ListEntries
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger import subscriptions as stored
from duely.ledger.figures import AnyRow
from duely.ledger.tables.catalogue import catalogue
from duely.ledger.tables.shops import shop_orders
from duely.ledger.tables.subscriptions import orders, subscriptions
from duely.operations.credits.entries import list_entries
from duely.operations.services import Services
from duely.operations.subscriptions.show import show
from duely.operations.subscriptions.views import SubscriptionView

LATEST_CREDITS = 5


@dataclass(frozen=True)
class CaseFile:
    view: SubscriptionView
    subscription: Subscription
    """With its live cycles, as the rules take it."""
    cycles: list[Cycle]
    orders: dict[tuple[int, int], AnyRow]
    credits: list[CreditEntryView]
    others: Sequence[AnyRow]
    """The customer's other subscriptions."""
    plans: Sequence[str]


async def case_file(services: Services, id: str) -> CaseFile:
    view = await show(services, id)
    placed = (
        select(orders.c.cycle, orders.c.change, orders.c.number, shop_orders.c.shop_number)
        .outerjoin(shop_orders)
        .where(orders.c.subscription_id == id)
    )
    row = subscriptions.c
    others = select(row.id, row.status).where(row.customer_id == view.customer.id, row.id != id)
    plans = select(catalogue.c.id).where(catalogue.c.section == "plans").order_by(catalogue.c.id)
    credits = await list_entries(
        services, ListEntries(customer=view.customer.id, limit=LATEST_CREDITS)
    )
    async with services.ledger.snapshot() as connection:
        whole = await stored.load_whole(connection, id)
        assert whole, "a subscription is never deleted"
        return CaseFile(
            view=view,
            subscription=whole.model_copy(
                update={"cycles": [c for c in whole.cycles if c.is_live]}
            ),
            cycles=whole.cycles,
            orders={(row.cycle, row.change): row for row in await connection.execute(placed)},
            credits=credits,
            others=(await connection.execute(others.limit(10))).all(),
            plans=(await connection.scalars(plans)).all(),
        )
