"""The lists that staff work from: search results, renewals, the dunning queue and what is next."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import func, select, text, tuple_, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.money import Currency
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.subscriptions.status import OVERDUE, Status
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.values import Day, Id, Text, Value
from duely.ledger import figures
from duely.ledger.figures import AnyRow, AnySelect
from duely.ledger.subscription_scans import WILL_RENEW
from duely.ledger.tables.reports import NOT_PAID
from duely.ledger.tables.shops import shop_orders
from duely.ledger.tables.subscriptions import attempts, cycles, orders, refunds, subscriptions
from duely.ledger.tables.timeline import alerts
from duely.operations.reports.periods import midnight
from duely.operations.services import Services
from duely.operations.subscriptions.projection import Projection

PAGE = 50
LAST_PAGE = 200

_LISTED = select(subscriptions.c.state, subscriptions.c.next_action_at, subscriptions.c.next_action)


class Paging(Value):
    page: Annotated[int, Field(ge=1, le=LAST_PAGE)] = 1

    def of(self, query: AnySelect) -> AnySelect:
        """With one row too many, which shows that there is another page."""
        return query.offset((self.page - 1) * PAGE).limit(PAGE + 1)


class Search(Paging):
    q: Text | None = None
    status: Status | None = None


class RenewalFilter(Paging):
    status: CycleStatus | None = None
    gateway: Id | None = None
    currency: Currency | None = None
    since: Day | None = None
    until: Day | None = None


@dataclass(frozen=True)
class Listed:
    subscription: Subscription
    next_action_at: datetime | None
    next_action: str


@dataclass(frozen=True)
class Renewal:
    subscription: Subscription
    cycle: AnyRow
    order: int | None
    last_attempt: AnyRow | None


@dataclass(frozen=True)
class Totals:
    revenue: Sequence[AnyRow]
    statuses: dict[Status, int]


async def find(services: Services, search: Search) -> list[Listed]:
    query = _LISTED.order_by(subscriptions.c.id)
    if search.status:
        query = query.where(subscriptions.c.status == search.status)
    async with services.ledger.reading() as connection:
        if search.q:
            query = query.where(subscriptions.c.id.in_(await _matching(connection, search.q)))
        return await _listed(connection, search.of(query))


async def _matching(connection: AsyncConnection, words: str) -> set[str]:
    """A reference names its subscription. Anything else is part of an ID, name or e-mail."""
    number = words.removeprefix("#")
    in_shop = (shop_orders.c.shop_id == number) | (shop_orders.c.shop_number == number)
    references = [
        select(subscriptions.c.id).where(subscriptions.c.token == words),
        select(refunds.c.subscription_id).where(refunds.c.gateway_id == words),
        select(orders.c.subscription_id).join(shop_orders).where(in_shop),
        *(
            select(attempts.c.subscription_id).where(attempts.c[name] == words)
            for name in ("payment_id", "reference", "handle")
        ),
    ]
    if number.isascii() and number.isdigit() and len(number) < 19:
        references.append(select(orders.c.subscription_id).where(orders.c.number == int(number)))
    most = PAGE * 20
    referred = set(await connection.scalars(union_all(*references).limit(most)))

    row = subscriptions.c
    named = select(row.id).where((row.id == words) | (row.customer_id == words))
    found = referred | set(await connection.scalars(named.limit(most)))
    if not referred:
        haystack = row.id + " " + row.email + " " + func.coalesce(row.name, "")
        holds = [haystack.icontains(word, autoescape=True) for word in words.split()]
        found.update(await connection.scalars(select(row.id).where(*holds).limit(most)))
    return found


async def renewals(services: Services, wanted: RenewalFilter) -> list[Renewal]:
    """The latest first."""
    query = select(cycles).order_by(
        cycles.c.due_at.desc(), cycles.c.subscription_id, cycles.c.change
    )
    if wanted.status:
        query = query.where(cycles.c.status == wanted.status)
    if wanted.status not in (None, CycleStatus.PAID):
        query = query.where(text(f"cycles.{NOT_PAID}"))
    # A cycle has a currency too, but a rare one is found sooner among the subscriptions.
    if owner := wanted.model_dump(include={"gateway", "currency"}, exclude_none=True):
        query = query.join(subscriptions).where(*(subscriptions.c[k] == owner[k] for k in owner))
    if wanted.since:
        query = query.where(cycles.c.due_at >= midnight(wanted.since))
    if wanted.until:
        query = query.where(cycles.c.due_at < midnight(wanted.until + timedelta(days=1)))

    async with services.ledger.snapshot() as connection:
        found = (await connection.execute(wanted.of(query))).all()
        ids = {row.subscription_id for row in found}
        keys = [(row.subscription_id, row.number, row.change) for row in found]
        owners = await _listed(connection, _LISTED.where(subscriptions.c.id.in_(ids)))
        placed = await _by_cycle(connection, orders, keys, orders.c.number)
        last = await _by_cycle(connection, attempts, keys, *_ATTEMPT)
    by_id = {owner.subscription.id: owner.subscription for owner in owners}
    return [
        Renewal(by_id[key[0]], row, placed[key].number if key in placed else None, last.get(key))
        for key, row in zip(keys, found, strict=True)
    ]


_ATTEMPT = (attempts.c.number, attempts.c.gateway, attempts.c.outcome, attempts.c.decline)


async def _by_cycle(
    connection: AsyncConnection, table: Any, keys: list[tuple[str, int, int]], *columns: Any
) -> dict[tuple[Any, ...], AnyRow]:
    """The row with the highest number for each of these cycles."""
    key = (table.c.subscription_id, table.c.cycle, table.c.change)
    query = select(*key, *columns).where(tuple_(*key).in_(keys)).order_by(table.c.number)
    return {tuple(row[:3]): row for row in await connection.execute(query)}


async def dunning_queue(services: Services, search: Search) -> list[Listed]:
    """With their live cycles, in the order in which something next happens to them."""
    statuses = [search.status] if search.status in OVERDUE else sorted(OVERDUE)
    query = _LISTED.where(subscriptions.c.status.in_(statuses)).order_by(
        subscriptions.c.next_action_at.asc().nulls_last(), subscriptions.c.id
    )
    async with services.ledger.snapshot() as connection:
        found = await _listed(connection, search.of(query))
        by_id = {each.subscription.id: each.subscription for each in found}
        live = select(cycles).where(cycles.c.subscription_id.in_(by_id), cycles.c.is_live)
        for row in await connection.execute(live):
            by_id[row.subscription_id].keep(Cycle.model_validate(row._asdict()))
    return found


async def upcoming(services: Services, paging: Paging) -> list[tuple[Listed, Cycle | None]]:
    """Each with the cycle that the rules would open next; None where it ends instead."""
    at = subscriptions.c.next_action_at
    query = _LISTED.where(WILL_RENEW, at.is_not(None)).order_by(at, subscriptions.c.id)
    async with services.ledger.reading() as connection:
        found = await _listed(connection, paging.of(query))
    return [(each, Projection(services, each.subscription).next_payment) for each in found]


async def totals(services: Services) -> Totals:
    by_status = select(subscriptions.c.status, func.count()).group_by(subscriptions.c.status)
    async with services.ledger.reading() as connection:
        revenue = await connection.execute(figures.revenue_by("currency").order_by("currency"))
        counts = dict((await connection.execute(by_status)).all())
    return Totals(revenue.all(), {status: counts.get(status, 0) for status in Status})


async def count_open_alerts(services: Services) -> int:
    query = select(func.count()).where(alerts.c.cleared_at.is_(None))
    async with services.ledger.reading() as connection:
        return await connection.scalar(query) or 0


async def _listed(connection: AsyncConnection, query: AnySelect) -> list[Listed]:
    rows = await connection.execute(query)
    return [Listed(Subscription.model_validate(state), at, action) for state, at, action in rows]
