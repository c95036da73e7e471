"""Subscriptions a page at a time. They come without their cycles, unless a function says so."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.subscriptions.status import Status
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger.engine import AnySelect
from duely.ledger.paging import Window, within
from duely.ledger.search import matching
from duely.ledger.subscription_scans import WILL_RENEW
from duely.ledger.subscriptions import add_cycles
from duely.ledger.tables.subscriptions import subscriptions

_LISTED = select(subscriptions.c.state, subscriptions.c.next_action_at, subscriptions.c.next_action)


class Listed(NamedTuple):
    subscription: Subscription
    next_action_at: datetime | None
    next_action: str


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
) -> list[Listed]:
    """In order of ID."""
    table, query = subscriptions.c, _LISTED
    if status:
        query = query.where(table.status == status)
    if customer:
        query = query.where(table.customer_id == customer)
    if after:
        query = query.where(table.id > after)
    return await _listed(connection, query.order_by(table.id).limit(limit))


async def by_ids(connection: AsyncConnection, ids: Collection[str]) -> list[Listed]:
    return await _listed(connection, _LISTED.where(subscriptions.c.id.in_(ids)))


async def search(
    connection: AsyncConnection, window: Window, words: str | None, status: Status | None
) -> list[Listed]:
    """In order of ID."""
    query = _LISTED.order_by(subscriptions.c.id)
    if status:
        query = query.where(subscriptions.c.status == status)
    if words:
        query = query.where(subscriptions.c.id.in_(await matching(connection, words)))
    return await _listed(connection, within(window, query))


async def by_next_action(
    connection: AsyncConnection, window: Window, statuses: Collection[Status]
) -> list[Listed]:
    """With their live cycles, in the order in which something next happens to them."""
    query = _LISTED.where(subscriptions.c.status.in_(statuses)).order_by(
        subscriptions.c.next_action_at.asc().nulls_last(), subscriptions.c.id
    )
    found = await _listed(connection, within(window, query))
    await add_cycles(connection, [each.subscription for each in found])
    return found


async def upcoming(connection: AsyncConnection, window: Window) -> list[Listed]:
    """Those that are set to renew, the soonest first, with their current cycles."""
    at = subscriptions.c.next_action_at
    query = _LISTED.where(WILL_RENEW, at.is_not(None)).order_by(at, subscriptions.c.id)
    found = await _listed(connection, within(window, query))
    await add_cycles(connection, [each.subscription for each in found])
    return found


async def ids_of_customer(connection: AsyncConnection, customer: str) -> list[str]:
    query = select(subscriptions.c.id).filter_by(customer_id=customer)
    return list(await connection.scalars(query.order_by(subscriptions.c.id)))


async def others_of_customer(
    connection: AsyncConnection, customer: str, *, besides: str, limit: int
) -> list[Brief]:
    row = subscriptions.c
    query = select(row.id, row.status).where(row.customer_id == customer, row.id != besides)
    return [Brief(*found) for found in await connection.execute(query.limit(limit))]


async def count_by_status(connection: AsyncConnection) -> dict[Status, int]:
    query = select(subscriptions.c.status, func.count()).group_by(subscriptions.c.status)
    counts = dict((await connection.execute(query)).all())
    return {status: counts.get(status, 0) for status in Status}


async def _listed(connection: AsyncConnection, query: AnySelect) -> list[Listed]:
    rows = await connection.execute(query)
    return [Listed(Subscription.model_validate(state), at, action) for state, at, action in rows]
