"""Subscriptions whose time has come, for the sweeper."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, func, select, update

from duely import real_time
from duely.billing.effects import AlertKind
from duely.ledger import outbox
from duely.ledger.engine import AsyncConnection, Ledger
from duely.ledger.tables.subscriptions import subscriptions
from duely.ledger.tables.timeline import alerts

UNLESS_BUSY = "unless_busy"
PATIENCE = 15
"""How many times longer than the sweeper's own wait it may be overdue before staff are told."""


class Stuck(NamedTuple):
    id: str
    since: datetime
    next_action: str


async def wake_overdue(ledger: Ledger, late_by: timedelta, most: int) -> list[str]:
    """Queues a wake-up for each, and leaves it alone for a while so that the others get a turn."""
    now, swept_at = real_time.now(), subscriptions.c.last_swept_at
    overdue = (
        select(subscriptions.c.id)
        .where(
            _is_late(late_by),
            swept_at.is_(None) | ~swept_at.between(now - 5 * late_by, now + late_by),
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


async def woken_in_vain(ledger: Ledger, late_by: timedelta, most: int) -> list[Stuck]:
    """The longest overdue first. One that has just been given a date in the past is not stuck."""
    now, row = real_time.now(), subscriptions.c
    query = select(row.id, row.wake_at, row.next_action).where(
        row.wake_at < now - PATIENCE * late_by, row.last_swept_at < now - 2 * late_by
    )
    async with ledger.reading() as connection:
        rows = await connection.execute(query.order_by(row.wake_at).limit(most))
        return [Stuck(*found) for found in rows]


async def every(ledger: Ledger, late_by: timedelta) -> set[str]:
    async with ledger.reading() as connection:
        return set(await connection.scalars(select(subscriptions.c.id).where(_is_late(late_by))))


async def count(connection: AsyncConnection, late_by: timedelta, up_to: int) -> int:
    some = select(subscriptions.c.id).where(_is_late(late_by)).limit(up_to).subquery()
    return await connection.scalar(select(func.count()).select_from(some)) or 0


async def clear_alerts_of_the_punctual(connection: AsyncConnection, late_by: timedelta) -> None:
    is_its_own = subscriptions.c.id == alerts.c.subscription_id
    await connection.execute(
        update(alerts)
        .filter_by(kind=AlertKind.OVERDUE, cleared_at=None)
        .where(alerts.c.subscription_id.is_not(None))
        .where(~exists().where(is_its_own, _is_late(late_by)))
        .values(cleared_at=real_time.now())
    )


def _is_late(by: timedelta) -> ColumnElement[bool]:
    return subscriptions.c.wake_at < real_time.now() - by


async def lag(ledger: Ledger) -> timedelta:
    """How late the latest subscription is."""
    async with ledger.reading() as connection:
        earliest: datetime | None = await connection.scalar(
            select(func.min(subscriptions.c.wake_at))
        )
    now = real_time.now()
    return now - min(earliest or now, now)


async def with_reminders_due(ledger: Ledger, most: int) -> list[str]:
    remind_at = subscriptions.c.remind_at
    due = select(subscriptions.c.id).where(remind_at <= real_time.now()).order_by(remind_at)
    async with ledger.reading() as connection:
        return list(await connection.scalars(due.limit(most)))


async def put_off_reminders(ledger: Ledger, id: str, until: datetime) -> None:
    async with ledger.statement() as connection:
        await connection.execute(update(subscriptions).filter_by(id=id).values(remind_at=until))
