"""What is waiting, for the metrics. Each query can use a partial index, and so skips history."""

from datetime import datetime

from sqlalchemy import func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.answers import Outcome
from duely.ledger.tables.subscriptions import IS_OPEN, attempts
from duely.ledger.tables.timeline import alerts, outbox


async def unknown_attempts(connection: AsyncConnection, opened_before: datetime) -> dict[str, int]:
    """By gateway. A payment page that is merely open does not count."""
    attempt = attempts.c
    query = select(attempt.gateway, func.count()).where(
        text(IS_OPEN),
        attempt.outcome == Outcome.UNKNOWN,
        attempt.opened_at < opened_before,
        attempt.sends > 0,
        ~attempt.on_page,
    )
    return dict((await connection.execute(query.group_by(attempt.gateway))).all())


async def oldest_undelivered(connection: AsyncConnection, now: datetime) -> dict[str, datetime]:
    """By channel. A message that was queued for later counts once its time has come."""
    row = outbox.c
    query = select(row.channel, func.min(row.created_at)).where(
        row.delivered_at.is_(None), (row.tries > 0) | (row.available_at <= now)
    )
    return dict((await connection.execute(query.group_by(row.channel))).all())


async def open_alerts(connection: AsyncConnection) -> dict[str, int]:
    """By kind."""
    query = select(alerts.c.kind, func.count()).where(alerts.c.cleared_at.is_(None))
    return dict((await connection.execute(query.group_by(alerts.c.kind))).all())
