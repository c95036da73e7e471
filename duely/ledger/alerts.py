"""Asking whether an alert stands, or ever did."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.ledger.tables.timeline import alerts


async def was_ever_raised(connection: AsyncConnection, subscription: str, key: str) -> bool:
    query = select(alerts.c.id).filter_by(subscription_id=subscription, key=key)
    return await connection.scalar(query.limit(1)) is not None


async def one_is_open_saying(connection: AsyncConnection, message: str) -> bool:
    query = select(alerts.c.id).filter_by(message=message, cleared_at=None)
    return await connection.scalar(query.limit(1)) is not None
