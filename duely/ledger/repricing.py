"""The subscriptions that a new price is for, and the prices already on their way to them."""

from collections import defaultdict
from collections.abc import Collection
from typing import Literal, NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.commands import Reprice
from duely.billing.subscriptions.status import ENDED
from duely.ledger.engine import Ledger
from duely.ledger.paging import Scan
from duely.ledger.tables.subscriptions import subscriptions
from duely.ledger.tables.timeline import inbox

EVENT_PREFIX = "reprice/"

_RENEWAL_PRICE = subscriptions.c.state["phases", 0, "terms", "renewal_price"].as_string()


class Cohort(NamedTuple):
    renewal_price: Literal["locked", "current"]
    plan: str | None = None
    """None for any."""


def members(ledger: Ledger, cohort: Cohort) -> Scan[str]:
    """Those that have not ended."""
    table = subscriptions.c
    chosen = _RENEWAL_PRICE == cohort.renewal_price  # noqa: SIM300
    if cohort.plan:
        chosen &= table.plan == cohort.plan
    elif cohort.renewal_price == "current":
        # Only a plan has a current price.
        chosen &= table.plan.is_not(None)
    query = select(table.id).where(chosen, table.status.not_in(ENDED))
    return Scan(ledger, query, table.id, lambda row: row.id)


async def posted(connection: AsyncConnection, ids: Collection[str]) -> dict[str, list[Reprice]]:
    """What earlier runs have posted and no workflow has applied yet, in order."""
    rows = await connection.execute(
        select(inbox.c.subscription_id, inbox.c.event)
        .where(inbox.c.subscription_id.in_(ids), inbox.c.event_id.startswith(EVENT_PREFIX))
        .order_by(inbox.c.id)
    )
    commands = defaultdict(list)
    for id, event in rows:
        commands[id].append(Reprice.model_validate(event))
    return commands
