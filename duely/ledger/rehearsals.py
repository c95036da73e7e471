"""How the web process tells a running rehearsal of the webhooks that come.

They are outbox rows that are born delivered: no relay takes them, and pruning removes any that a
killed rehearsal leaves.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, delete, insert, select

from duely import real_time
from duely.ledger.engine import Ledger
from duely.ledger.tables.timeline import outbox


def _listeners(gateway: str) -> str:
    return f"rehearsals/{gateway}"


def _notes(rehearsal: str) -> str:
    return f"rehearsal/{rehearsal}"


async def begin(ledger: Ledger, gateway: str, rehearsal: str, at_most: timedelta) -> None:
    await _add(ledger, _listeners(gateway), rehearsal, {}, at_most)


async def running(ledger: Ledger, gateway: str) -> Sequence[str]:
    unexpired = outbox.c.available_at > real_time.now()
    async with ledger.reading() as connection:
        query = select(outbox.c.key).where(_in(_listeners(gateway)), unexpired)
        return list(await connection.scalars(query))


async def leave_note(ledger: Ledger, rehearsal: str, note: Any) -> None:
    await _add(ledger, _notes(rehearsal), uuid4().hex, note, timedelta(0))


async def notes(ledger: Ledger, rehearsal: str) -> list[Any]:
    query = select(outbox.c.payload).where(_in(_notes(rehearsal))).order_by(outbox.c.id)
    async with ledger.reading() as connection:
        return list(await connection.scalars(query))


async def end(ledger: Ledger, gateway: str, rehearsal: str) -> None:
    listener = _in(_listeners(gateway)) & (outbox.c.key == rehearsal)
    async with ledger.statement() as connection:
        await connection.execute(delete(outbox).where(listener | _in(_notes(rehearsal))))


def _in(channel: str) -> ColumnElement[bool]:
    """Worded so that the index of keys serves it."""
    return (outbox.c.channel == channel) & outbox.c.key.is_not(None)


async def _add(ledger: Ledger, channel: str, key: str, payload: Any, life: timedelta) -> None:
    now = real_time.now()
    times = {"created_at": now, "delivered_at": now, "available_at": now + life}
    async with ledger.statement() as connection:
        row = {"channel": channel, "key": key, "payload": payload, **times}
        await connection.execute(insert(outbox), row)
