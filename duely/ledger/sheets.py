"""The rows behind the month-end sheets. None depends on anything that happened after `end`."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, FromClause, and_, case, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.books.journal import CASH, Account, EntryKind
from duely.ledger.engine import AnyRow, AnySelect
from duely.ledger.figures import total
from duely.ledger.tables.journal import journal, order_statuses
from duely.ledger.tables.subscriptions import attempts, cycles, orders, refunds

BATCH = 500
WRITE_OFFS = (EntryKind.WRITE_OFF, EntryKind.WRITE_OFF_REVERSED)
REFUNDS = (EntryKind.REFUND, EntryKind.REFUND_FAILED, EntryKind.REFUND_RECOVERED)

_POSTING = journal.c
_IN_ORDER = (_POSTING.booked_at, _POSTING.subscription_id, _POSTING.entry, _POSTING.position)
_ORDER_NUMBER = orders.c.number.label("order_number")
_COUNTRY = func.coalesce(
    orders.c.shipping_address["country"].as_string(),
    orders.c.billing_address["country"].as_string(),
).label("country")


def orders_placed(
    connection: AsyncConnection, start: datetime, end: datetime
) -> AsyncIterator[AnyRow]:
    query = select(orders, _COUNTRY, _status_at(end)).select_from(orders.join(cycles))
    query = query.where(orders.c.placed_at >= start, orders.c.placed_at < end)
    return _streamed(connection, query.order_by(orders.c.number))


def write_offs(
    connection: AsyncConnection, start: datetime, end: datetime
) -> AsyncIterator[AnyRow]:
    """What each took off the lines of each order."""
    keys = _POSTING["booked_at", "subscription_id", "entry", "kind", "cycle", "change"]
    tax = total(_POSTING.amount, _POSTING.account == Account.TAX).label("tax")
    sums = (
        select(*keys, total(_POSTING.amount).label("amount"), tax)
        .where(_booked(start, end), _POSTING.kind.in_(WRITE_OFFS), _POSTING.rate.is_not(None))
        .group_by(*keys)
        .subquery()
    )
    query = select(orders, _COUNTRY, _status_at(end), *sums.c["booked_at", "kind", "amount", "tax"])
    query = query.select_from(sums.join(orders, _same_cycle(sums, orders)).join(cycles))
    return _streamed(connection, query.order_by(sums.c.booked_at, orders.c.number, sums.c.entry))


def payments(connection: AsyncConnection, start: datetime, end: datetime) -> AsyncIterator[AnyRow]:
    """Money in, and money taken back. `latest` is the last that had happened to that payment."""
    query = select(
        journal,
        *(
            _ORDER_NUMBER,
            orders.c.bill,
            orders.c.total,
            attempts.c.payment_id,
            # The gateway has never seen our reference for a payment that checkout took.
            case((attempts.c.checkout_total.is_(None), attempts.c.reference)).label("reference"),
        ),
        _latest_kind("attempt", CASH, end).label("latest"),
    ).where(_booked(start, end), _POSTING.account.in_(CASH), _POSTING.refund.is_(None))
    return _streamed(connection, query.select_from(_with_order_and_attempt()).order_by(*_IN_ORDER))


def refunds_booked(
    connection: AsyncConnection, start: datetime, end: datetime
) -> AsyncIterator[AnyRow]:
    """One row as each was asked for, as it failed, and as its write-off was recovered."""
    other = journal.alias().c
    tax = select(total(other.amount)).where(
        other.subscription_id == _POSTING.subscription_id,
        other.entry == _POSTING.entry,
        other.account == Account.TAX,
    )
    its_refund = _same_cycle(journal, refunds) & (refunds.c.number == _POSTING.refund)
    is_due = _POSTING.account == Account.REFUNDS_DUE
    query = select(
        *_POSTING["booked_at", "kind", "subscription_id", "cycle", "change", "currency"],
        case((is_due, _POSTING.amount), else_=0).label("amount"),
        *(_ORDER_NUMBER, attempts.c.gateway, attempts.c.payment_id),
        case((refunds.c.identified_at < end, refunds.c.first_id)).label("refund_id"),
        _latest_kind("refund", [Account.REFUNDS_DUE], end).label("latest"),
        tax.scalar_subquery().label("tax"),
    ).where(
        _booked(start, end),
        (is_due & (_POSTING.kind == EntryKind.REFUND))
        | (is_due & (_POSTING.kind == EntryKind.REFUND_FAILED) & (_POSTING.amount > 0))
        | (
            (_POSTING.kind == EntryKind.REFUND_RECOVERED)
            & (_POSTING.account == Account.WRITTEN_OFF)
        ),
    )
    query = query.select_from(_with_order_and_attempt().join(refunds, its_refund))
    return _streamed(connection, query.order_by(*_IN_ORDER))


def sums_by_rate(
    connection: AsyncConnection, start: datetime, end: datetime
) -> AsyncIterator[AnyRow]:
    keys = _POSTING["currency", "country", "rate", "kind", "account"]
    query = select(*keys, total(_POSTING.amount).label("amount")).group_by(*keys)
    return _streamed(connection, query.where(_booked(start, end), _POSTING.rate.is_not(None)))


def postings(connection: AsyncConnection, start: datetime, end: datetime) -> AsyncIterator[AnyRow]:
    """An order that was placed only later is not named."""
    was_placed = _same_cycle(journal, orders) & (orders.c.placed_at <= _POSTING.booked_at)
    query = select(journal, _ORDER_NUMBER).select_from(journal.outerjoin(orders, was_placed))
    return _streamed(connection, query.where(_booked(start, end)).order_by(*_IN_ORDER))


def _status_at(end: datetime) -> ColumnElement[Any]:
    was = order_statuses.c
    ended_later = select(was.status).where(_same_cycle(order_statuses, orders), was.until >= end)
    then = ended_later.order_by(was.id).limit(1).scalar_subquery()
    return func.coalesce(then, cycles.c.status).label("status")


def _latest_kind(of: str, accounts: Collection[Account], end: datetime) -> ColumnElement[Any]:
    """Of the entries about the same attempt, or the same refund."""
    other = journal.alias()
    query = select(other.c.kind).where(
        _same_cycle(other, journal),
        other.c[of].is_not_distinct_from(_POSTING[of]),
        other.c.refund.is_not_distinct_from(_POSTING.refund),
        other.c.account.in_(accounts),
        other.c.booked_at < end,
    )
    return query.order_by(other.c.entry.desc()).limit(1).scalar_subquery()


def _with_order_and_attempt() -> FromClause:
    its_attempt = _same_cycle(journal, attempts) & (attempts.c.number == _POSTING.attempt)
    return journal.outerjoin(orders, _same_cycle(journal, orders)).outerjoin(attempts, its_attempt)


def _same_cycle(one: FromClause, other: FromClause) -> ColumnElement[bool]:
    return and_(*(one.c[name] == other.c[name] for name in ("subscription_id", "cycle", "change")))


def _booked(start: datetime, end: datetime) -> ColumnElement[bool]:
    return (_POSTING.booked_at >= start) & (_POSTING.booked_at < end)


async def _streamed(connection: AsyncConnection, query: AnySelect) -> AsyncIterator[AnyRow]:
    async with connection.stream(query.execution_options(yield_per=BATCH)) as result:
        async for rows in result.partitions():
            for row in rows:
                yield row
