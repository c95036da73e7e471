"""The sums behind the reports. Amounts are minor units, and every row names its currency."""

from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    and_,
    case,
    cast,
    func,
    insert,
    select,
)
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql import FromClause

from duely.billing.answers import Outcome
from duely.billing.effects import MoveRevenue
from duely.billing.orders.cycle import CycleStatus
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger.engine import AnyRow, AnySelect, Ledger
from duely.ledger.tables.reports import mrr_changes
from duely.ledger.tables.subscriptions import attempts, cycles


class Revenue(NamedTuple):
    currency: str
    amount: int
    subscribers: int


class RevenueChange(NamedTuple):
    currency: str
    day: date
    movement: str
    amount: int
    subscribers: int


class GatewayAnswers(NamedTuple):
    currency: str
    gateway: str
    decline_class: str | None
    """None for attempts that were paid."""
    attempts: int


class ClassRecovery(NamedTuple):
    currency: str
    decline_class: str
    cycles: int
    amount: int
    recovered: int
    recovered_amount: int


class RetryRecovery(NamedTuple):
    currency: str
    retry: int
    """0 stands for the attempts that customers and staff asked for."""
    attempts: int
    recovered: int
    recovered_amount: int


async def move_revenue(
    connection: AsyncConnection, subscription: Subscription, move: MoveRevenue
) -> None:
    row = {
        "subscription_id": subscription.id,
        "day": move.at.astimezone(UTC).date(),
        "currency": subscription.terms.currency,
        "movement": move.movement,
        "amount": move.amount,
        "subscribers": move.subscribers,
    }
    await connection.execute(insert(mrr_changes), row)


def total(column: ColumnElement[Any], only: ColumnElement[bool] | None = None) -> Any:
    """PostgreSQL would give a decimal."""
    summed = func.sum(column if only is None else case((only, column), else_=0))
    return cast(func.coalesce(summed, 0), BigInteger)


async def revenue(connection: AsyncConnection) -> list[Revenue]:
    """As it stands now."""
    rows = await connection.execute(_revenue_by("currency").order_by("currency"))
    return [Revenue(*row) for row in rows]


async def revenue_changes(ledger: Ledger) -> list[RevenueChange]:
    query = _revenue_by("currency", "day", "movement")
    return [RevenueChange(*row) for row in await _rows(ledger, query)]


async def answers_by_gateway(
    ledger: Ledger, start: datetime, end: datetime
) -> list[GatewayAnswers]:
    keys = (attempts.c.currency, attempts.c.gateway, attempts.c.decline_class)
    query = (
        select(*keys, func.count().label("attempts"))
        .where(attempts.c.at >= start, attempts.c.at < end)
        .where(attempts.c.outcome.in_([Outcome.PAID, Outcome.DECLINED]))
        .where(attempts.c.checkout_total.is_(None))
        .group_by(*keys)
    )
    return [GatewayAnswers(*row) for row in await _rows(ledger, query)]


async def recovery_by_class(ledger: Ledger, start: datetime, end: datetime) -> list[ClassRecovery]:
    first = _first_declines(start, end)
    is_paid = cycles.c.status == CycleStatus.PAID
    of_cycle = and_(
        cycles.c.subscription_id == first.c.subscription_id,
        cycles.c.number == first.c.cycle,
        cycles.c.change == 0,
    )
    keys = (cycles.c.currency, first.c.decline_class)
    query = (
        select(
            *keys,
            func.count().label("cycles"),
            total(cycles.c.total).label("amount"),
            func.count().filter(is_paid).label("recovered"),
            total(cycles.c.total, is_paid).label("recovered_amount"),
        )
        .select_from(first.join(cycles, of_cycle))
        .group_by(*keys)
    )
    return [ClassRecovery(*row) for row in await _rows(ledger, query)]


async def recovery_by_retry(ledger: Ledger, start: datetime, end: datetime) -> list[RetryRecovery]:
    first, later = _first_declines(start, end), attempts.c
    is_scheduled = (later.trigger == "schedule") & ~later.on_page
    place = (
        func.count()
        .filter(is_scheduled)
        .over(partition_by=(later.subscription_id, later.cycle), order_by=later.number)
    )
    follows = and_(
        later.subscription_id == first.c.subscription_id,
        later.cycle == first.c.cycle,
        later.change == 0,
        later.number > first.c.number,
    )
    tries = (
        select(
            later.currency,
            later.amount,
            case((is_scheduled, place), else_=0).label("retry"),
            ((later.outcome == Outcome.PAID) & later.reversal.is_(None)).label("is_paid"),
        )
        .select_from(first.join(attempts, follows))
        .where(later.outcome != Outcome.NOT_SENT)
        .subquery()
    )
    query = select(
        tries.c.currency,
        tries.c.retry,
        func.count().label("attempts"),
        func.count().filter(tries.c.is_paid).label("recovered"),
        total(tries.c.amount, tries.c.is_paid).label("recovered_amount"),
    ).group_by(tries.c.currency, tries.c.retry)
    return [RetryRecovery(*row) for row in await _rows(ledger, query)]


async def _rows(ledger: Ledger, query: AnySelect) -> list[AnyRow]:
    """On a connection of its own, so that a report's sums can run side by side."""
    async with ledger.reading() as connection:
        return list(await connection.execute(query))


def _revenue_by(*names: str) -> AnySelect:
    keys = [mrr_changes.c[name] for name in names]
    return select(
        *keys,
        total(mrr_changes.c.amount).label("amount"),
        total(mrr_changes.c.subscribers).label("subscribers"),
    ).group_by(*keys)


def _first_declines(start: datetime, end: datetime) -> FromClause:
    """Of each cycle that was first declined in this time."""
    attempt = attempts.c
    place = func.row_number().over(
        partition_by=(attempt.subscription_id, attempt.cycle), order_by=attempt.number
    )
    named = (attempt.subscription_id, attempt.cycle, attempt.number, attempt.decline_class)
    declines = (
        select(*named, attempt.at, place.label("place"))
        .where(attempt.decline_class.is_not(None), attempt.change == 0)
        .subquery()
    )
    in_time = (declines.c.at >= start, declines.c.at < end)
    return select(declines).where(declines.c.place == 1, *in_time).subquery()
