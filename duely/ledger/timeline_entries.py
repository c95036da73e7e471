"""Reading the timeline."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.effects import Kind
from duely.ledger.tables.timeline import timeline


class ShownEntry(NamedTuple):
    """As much of an entry as a subscription's history shows."""

    at: datetime
    actor: str
    kind: str
    text: str
    cycle: int | None
    data: dict[str, Any]


class StoredEntry(NamedTuple):
    uid: str
    subscription_id: str
    at: datetime
    actor: str
    kind: str
    text: str
    cycle: int | None
    change: int
    data: dict[str, Any]


ENTRY_COLUMNS = tuple(timeline.c[StoredEntry._fields])

_BY_UID = select(*ENTRY_COLUMNS).where(
    timeline.c.subscription_id == bindparam("subscription"), timeline.c.uid == bindparam("uid")
)


async def of_subscription(connection: AsyncConnection, subscription: str) -> list[ShownEntry]:
    """Oldest first."""
    query = select(*timeline.c[ShownEntry._fields]).order_by(timeline.c.id)
    rows = await connection.execute(query.where(timeline.c.subscription_id == subscription))
    return [ShownEntry(*row) for row in rows]


async def by_uid(connection: AsyncConnection, subscription: str, uid: str) -> StoredEntry:
    found = await connection.execute(_BY_UID, {"subscription": subscription, "uid": uid})
    return StoredEntry(*found.one())


async def matching(
    connection: AsyncConnection,
    kinds: Collection[Kind],
    *,
    uid: str | None,
    subscription: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int,
) -> list[tuple[str, str]]:
    """The subscription and UID of each, oldest first. Times are real, and `until` is exclusive."""
    entry = timeline.c
    query = select(entry.subscription_id, entry.uid).where(entry.kind.in_(kinds))
    if uid:
        query = query.where(entry.uid == uid)
    if subscription:
        query = query.where(entry.subscription_id == subscription)
    if since:
        query = query.where(entry.recorded_at >= since)
    if until:
        query = query.where(entry.recorded_at < until)
    rows = await connection.execute(query.order_by(entry.id).limit(limit))
    return [(row.subscription_id, row.uid) for row in rows]


async def mail_was_sent(connection: AsyncConnection, subscription: str, mail_id: str) -> bool:
    entry = timeline.c
    sent = select(entry.data).where(
        entry.subscription_id == subscription, entry.kind == Kind.MAIL_SENT
    )
    return any(data["id"] == mail_id for data in await connection.scalars(sent))
