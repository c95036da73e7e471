"""Subscriptions whose time has come, for the sweeper."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, update

from duely.ledger import outbox
from duely.ledger.engine import Ledger
from duely.ledger.tables.subscriptions import subscriptions

UNLESS_BUSY = "unless_busy"


async def wake_overdue(ledger: Ledger, late_by: timedelta, most: int) -> list[str]:
    """Queues a wake-up for each, and leaves it alone for a while so that the others get a turn."""
    now, swept_at = datetime.now(UTC), subscriptions.c.last_swept_at
    overdue = (
        select(subscriptions.c.id)
        .where(
            subscriptions.c.wake_at < now - late_by,
            swept_at.is_(None) | (swept_at < now - 5 * late_by),
        )
        .order_by(swept_at.nulls_first(), subscriptions.c.wake_at)
        .limit(most)
        .with_for_update(skip_locked=True, key_share=True)
    )
    async with ledger.transaction() as connection:
        ids = list(await connection.scalars(overdue))
        if ids:
            swept = (
                update(subscriptions).where(subscriptions.c.id.in_(ids)).values(last_swept_at=now)
            )
            await connection.execute(swept)
            await outbox.add(
                connection, [outbox.Outgoing(outbox.WAKE, id, {UNLESS_BUSY: True}) for id in ids]
            )
    return ids


async def lag(ledger: Ledger) -> timedelta:
    """How late the latest subscription is."""
    async with ledger.reading() as connection:
        earliest: datetime | None = await connection.scalar(
            select(func.min(subscriptions.c.wake_at))
        )
    now = datetime.now(UTC)
    return now - min(earliest or now, now)


async def with_reminders_due(ledger: Ledger, most: int) -> list[str]:
    remind_at = subscriptions.c.remind_at
    due = select(subscriptions.c.id).where(remind_at <= datetime.now(UTC)).order_by(remind_at)
    async with ledger.reading() as connection:
        return list(await connection.scalars(due.limit(most)))
