"""The timeline in the order of the events feed.

A timeline ID is drawn before its transaction commits, so on PostgreSQL a lower ID can appear after
a higher one, and a cursor over IDs would skip it. The cursor runs over positions instead. Readers
hand those out to committed entries, one reader at a time, so they only ever appear in order and a
renewal waits for no shared lock.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.effects import Kind
from duely.ledger.engine import Ledger
from duely.ledger.tables.installation import installation
from duely.ledger.tables.timeline import timeline
from duely.ledger.timeline_entries import ENTRY_COLUMNS, StoredEntry

_POSITION = timeline.c.position
_UNPLACED = select(timeline.c.id).where(_POSITION.is_(None))
_HEAD = select(func.coalesce(func.max(_POSITION), 0)).where(_POSITION.is_not(None))
_ENDS = select(_HEAD.scalar_subquery(), _UNPLACED.exists())


class Placed(NamedTuple):
    position: int
    entry: StoredEntry


async def place_new_entries(ledger: Ledger, most: int) -> tuple[int, bool]:
    """Gives the last position, and whether more entries may be waiting for one."""
    async with ledger.reading() as connection:
        head, has_unplaced = (await connection.execute(_ENDS)).one()
    if not has_unplaced:
        return head, False
    oldest = _UNPLACED.order_by(timeline.c.id).limit(most).subquery()
    ranked = select(oldest, func.row_number().over(order_by=oldest.c.id).label("rank")).subquery()
    async with ledger.transaction() as connection:
        # The ledger's one row serves as the lock that readers take in turn.
        await connection.execute(select(installation.c.id).with_for_update(key_share=True))
        head = (await connection.execute(_HEAD)).scalar_one()
        placing = update(timeline).where(timeline.c.id == ranked.c.id)
        placed = (await connection.execute(placing.values(position=ranked.c.rank + head))).rowcount
    return head + placed, placed == most


async def page(
    connection: AsyncConnection,
    kinds: Collection[Kind],
    *,
    subscription: str | None,
    after: int,
    up_to: int,
    limit: int,
) -> list[Placed]:
    entry = timeline.c
    query = select(entry.position, *ENTRY_COLUMNS).where(
        entry.position > after, entry.position <= up_to, entry.kind.in_(kinds)
    )
    if subscription:
        query = query.where(entry.subscription_id == subscription)
    rows = await connection.execute(query.order_by(entry.position).limit(limit))
    return [Placed(position, StoredEntry(*fields)) for position, *fields in rows]
