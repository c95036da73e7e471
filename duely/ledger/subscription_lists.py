"""Subscriptions a page at a time. They come without their cycles, unless a function says so."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.orders.cycle import CycleStatus
from duely.billing.subscriptions.status import Status
from duely.ledger import subscriptions as stored
from duely.ledger.paging import Window
from duely.ledger.search import matching
from duely.ledger.subscriptions import CURRENT_CYCLES, EVERY, Loaded
from duely.ledger.tables.reports import NOT_PAID
from duely.ledger.tables.subscriptions import cycles, subscriptions

_LATE_PAYERS = select(cycles.c.subscription_id).where(
    text(f"cycles.{NOT_PAID}"), cycles.c.status == CycleStatus.MANUAL, cycles.c.chase_at.is_(None)
)
"""A manual payment is chased once, when its time is up."""


class Brief(NamedTuple):
    id: str
    status: str


async def page(
    connection: AsyncConnection,
    *,
    status: Status | None,
    customer: str | None,
    after: str | None,
    limit: int,
) -> list[Loaded]:
    """In order of ID."""
    table, query = subscriptions.c, EVERY
    if status:
        query = query.where(table.status == status)
    if customer:
        query = query.where(table.customer_id == customer)
    if after:
        query = query.where(table.id > after)
    return await stored.page(connection, query.order_by(table.id), limit)


async def by_ids(connection: AsyncConnection, ids: Collection[str]) -> list[Loaded]:
    return await stored.page(connection, EVERY.where(subscriptions.c.id.in_(ids)), len(ids))


async def search(
    connection: AsyncConnection, window: Window, words: str | None, status: Status | None
) -> list[Loaded]:
    """In order of ID, with their current cycles."""
    query = EVERY.order_by(subscriptions.c.id)
    if status:
        query = query.where(subscriptions.c.status == status)
    if words:
        query = query.where(subscriptions.c.id.in_(await matching(connection, words)))
    return await stored.page(connection, query.offset(window.offset), window.limit, CURRENT_CYCLES)


async def overdue(
    connection: AsyncConnection, window: Window, statuses: Collection[Status], *, late_payers: bool
) -> list[Loaded]:
    """With their current cycles, in the order in which something next happens to them."""
    ids = select(subscriptions.c.id).where(subscriptions.c.status.in_(statuses)).correlate(None)
    is_wanted = subscriptions.c.id.in_(ids.union(_LATE_PAYERS) if late_payers else ids)
    query = EVERY.where(is_wanted).order_by(
        subscriptions.c.next_action_at.asc().nulls_last(), subscriptions.c.id
    )
    return await stored.page(connection, query.offset(window.offset), window.limit, CURRENT_CYCLES)


async def ids_of_customer(connection: AsyncConnection, customer: str) -> list[str]:
    query = select(subscriptions.c.id).filter_by(customer_id=customer)
    return list(await connection.scalars(query.order_by(subscriptions.c.id)))


async def others_of_customer(
    connection: AsyncConnection, customer: str, *, besides: str, limit: int
) -> list[Brief]:
    row = subscriptions.c
    query = select(row.id, row.status).where(row.customer_id == customer, row.id != besides)
    return [Brief(*found) for found in await connection.execute(query.limit(limit))]


async def zones(connection: AsyncConnection) -> list[str]:
    return list(await connection.scalars(select(subscriptions.c.timezone).distinct()))


async def count_late_payers(connection: AsyncConnection) -> int:
    count = func.count(cycles.c.subscription_id.distinct())
    return await connection.scalar(_LATE_PAYERS.with_only_columns(count)) or 0


async def count_by_status(connection: AsyncConnection) -> dict[Status, int]:
    query = select(subscriptions.c.status, func.count()).group_by(subscriptions.c.status)
    counts = dict((await connection.execute(query)).all())
    return {status: counts.get(status, 0) for status in Status}
