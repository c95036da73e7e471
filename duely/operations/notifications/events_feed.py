"""The events feed, for shops that poll.

A timeline ID is drawn before its transaction commits, so on PostgreSQL a lower ID can appear after
a higher one, and a cursor over IDs would skip it. The cursor runs over positions instead. Readers
hand those out to committed entries, one reader at a time, so they only ever appear in order and a
renewal waits for no shared lock.
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, select, update

from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput
from duely.ledger.engine import Ledger
from duely.ledger.tables.installation import installation
from duely.ledger.tables.timeline import timeline
from duely.operations.notifications.public_events import PublicEvent, public_events
from duely.operations.services import Services
from duely.settings.webhooks import PUBLIC_KINDS

PLACED_AT_ONCE = 2000

position = timeline.c.position
_UNPLACED = select(timeline.c.id).where(position.is_(None))
_HEAD = select(func.coalesce(func.max(position), 0)).where(position.is_not(None))
_ENDS = select(_HEAD.scalar_subquery(), _UNPLACED.exists())


@dataclass(frozen=True)
class Stretch:
    events: list[PublicEvent]
    read_to: int
    has_more: bool


async def read_feed(
    services: Services,
    *,
    after: int = 0,
    limit: int = 50,
    subscription: str | None = None,
    kinds: Collection[Kind] = (),
) -> Stretch:
    head, has_backlog = await _place_new_entries(services.ledger)
    if after > head:
        raise InvalidInput("cursor: lies past the end of the feed. Was the ledger restored?")
    wanted = PUBLIC_KINDS.intersection(kinds or Kind)
    query = select(timeline).where(position > after, position <= head, timeline.c.kind.in_(wanted))
    if subscription:
        query = query.where(timeline.c.subscription_id == subscription)
    async with services.ledger.reading() as connection:
        entries = (await connection.execute(query.order_by(position).limit(limit + 1))).all()
        events = await public_events(connection, entries[:limit])
    if len(entries) > limit:
        return Stretch(events, entries[limit - 1].position, has_more=True)
    return Stretch(events, head, has_backlog)


async def _place_new_entries(ledger: Ledger) -> tuple[int, bool]:
    """Gives the last position, and whether more entries may be waiting for one."""
    async with ledger.reading() as connection:
        head, has_unplaced = (await connection.execute(_ENDS)).one()
    if not has_unplaced:
        return head, False
    oldest = _UNPLACED.order_by(timeline.c.id).limit(PLACED_AT_ONCE).subquery()
    ranked = select(oldest, func.row_number().over(order_by=oldest.c.id).label("rank")).subquery()
    async with ledger.transaction() as connection:
        # The ledger's one row serves as the lock that readers take in turn.
        await connection.execute(select(installation.c.id).with_for_update(key_share=True))
        head = (await connection.execute(_HEAD)).scalar_one()
        placing = update(timeline).where(timeline.c.id == ranked.c.id)
        placed = (await connection.execute(placing.values(position=ranked.c.rank + head))).rowcount
    return head + placed, placed == PLACED_AT_ONCE
