"""Appending to the journal, and reading a subscription's part of it."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Any

from sqlalchemy import Row, bindparam, insert, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.books.journal import Account, EntryKind, Posting
from duely.billing.effects import Book
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger.tables.journal import journal

_APPEND = insert(journal)
_IN_ORDER = select(journal).order_by(journal.c.entry, journal.c.position)
_OF_SUBSCRIPTION = _IN_ORDER.where(journal.c.subscription_id == bindparam("id"))
_OF_CYCLES = _OF_SUBSCRIPTION.where(journal.c.cycle.in_(bindparam("cycles", expanding=True)))


async def append(
    connection: AsyncConnection, subscription: Subscription, entries: Iterable[Book]
) -> None:
    shared = {"subscription_id": subscription.id, "currency": subscription.terms.currency}
    rows = [
        shared | {"position": position} | _row_of(posting)
        for entry in entries
        for position, posting in enumerate(entry.postings, 1)
    ]
    if rows:
        await connection.execute(_APPEND, rows)


async def of_cycles(
    connection: AsyncConnection, id: str, numbers: Collection[int]
) -> list[Posting]:
    rows = await connection.execute(_OF_CYCLES, {"id": id, "cycles": list(numbers)})
    return [posting_of(row) for row in rows]


async def of_subscriptions(
    connection: AsyncConnection, ids: Collection[str], cycles: Collection[tuple[str, int]] | None
) -> dict[str, list[Posting]]:
    """All of their postings, or only those of these subscriptions and cycle numbers."""
    query = _IN_ORDER.where(journal.c.subscription_id.in_(ids))
    if cycles is not None:
        query = query.where(tuple_(journal.c.subscription_id, journal.c.cycle).in_(cycles))
    found: dict[str, list[Posting]] = {id: [] for id in ids}
    for row in await connection.execute(query):
        found[row.subscription_id].append(posting_of(row))
    return found


def posting_of(row: Row[Any]) -> Posting:
    return Posting(
        entry=row.entry,
        kind=EntryKind(row.kind),
        at=row.booked_at,
        attempt=row.attempt,
        refund=row.refund,
        account=Account(row.account),
        amount=row.amount,
        order=None if row.cycle is None else (row.cycle, row.change),
        line=row.line,
        rate=None if row.rate is None else Decimal(row.rate),
        country=row.country,
        gateway=row.gateway,
        source=None if row.source_cycle is None else (row.source_cycle, row.source_change),
    )


def _row_of(posting: Posting) -> dict[str, Any]:
    row = posting._asdict()
    row["booked_at"] = row.pop("at")
    row["cycle"], row["change"] = row.pop("order") or (None, None)
    row["source_cycle"], row["source_change"] = row.pop("source") or (None, None)
    # One spelling for each rate, as the tax sheet groups by it.
    row["rate"] = None if posting.rate is None else f"{posting.rate.normalize():f}"
    return row
