"""The watch on old systems: which subscriptions are under it, and what was last seen of each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from duely import real_time
from duely.billing.effects import AlertKind
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger import brake, outbox, timeline
from duely.ledger.engine import AnyRow, AsyncConnection, Ledger, insert_new
from duely.ledger.paging import Scan
from duely.ledger.tables.old_systems import old_system_polls as polls
from duely.ledger.tables.old_systems import watches
from duely.ledger.tables.timeline import alerts

LOOK = "old_system"
"""The outbox's channel for looking at one subscription again."""

ENDED_THERE = ("cancelled", "deleted")
"""The stops that ask whether the customer is leaving."""

_WATCHED = ("woocommerce", "stripe")
_IS_OPEN = watches.c.ended_at.is_(None)
_OPEN = select(watches).where(_IS_OPEN)
_SWITCHED_OFF = select(polls.c.system).where(polls.c.is_switched_off)
A_SYSTEM_IS_SILENT = (
    select(alerts.c.id)
    .filter_by(kind=AlertKind.OLD_SYSTEM, subscription_id=None, cleared_at=None)
    .exists()
)


@dataclass(frozen=True, kw_only=True)
class Watch:
    subscription_id: str
    system: str
    old_id: str
    since: datetime
    seen: Any = None
    """None until the first look."""
    revision: int = 0
    ended_at: datetime | None = None


def is_watched(subscription: ColumnElement[str]) -> ColumnElement[bool]:
    its_own = select(watches.c.system).where(watches.c.subscription_id == subscription)
    return its_own.where(_IS_OPEN, watches.c.system.not_in(_SWITCHED_OFF)).exists()


def stop_key(subscription: str, kind: str, about: str = "") -> str:
    """Each reason has a stop of its own, so that none hides another."""
    return f"{brake.key_of_own_stop(subscription, 'old_system')}/{kind}/{about}"


def is_called_off(subscription: Subscription) -> bool:
    return subscription.has_ended or subscription.cancelling == "requested"


async def lift_stops(
    connection: AsyncConnection, subscriptions: Collection[str], kinds: Collection[str]
) -> None:
    keys = [stop_key(id, kind) for id in subscriptions for kind in kinds]
    await timeline.clear_alerts(connection, keys)


def look_at(subscription: str, change: str | None = None) -> outbox.Outgoing:
    """Each `change` is looked at once."""
    return outbox.Outgoing(LOOK, subscription, key=change and f"{subscription}/{change}")


async def begin(connection: AsyncConnection, new: Collection[Watch]) -> None:
    """Replaces any that an earlier, unfinished activation has left."""
    if new:
        ids = [watch.subscription_id for watch in new]
        await connection.execute(delete(watches).where(watches.c.subscription_id.in_(ids)))
        await connection.execute(insert(watches), [vars(watch) for watch in new])


async def keep_up(
    connection: AsyncConnection, before: Subscription, after: Subscription, now: datetime
) -> None:
    """Watches one however it was activated, and passes its end or its recovery on."""
    system, _, old_id = (after.imported_from or "").partition("/")
    if after.dormant or not (old_id and system in _WATCHED):
        return
    if is_called_off(after) and not is_called_off(before):
        await lift_stops(connection, [after.id], ENDED_THERE)
    if before.dormant:
        watch = Watch(subscription_id=after.id, system=system, old_id=old_id, since=now)
        is_news = bool(
            (await connection.execute(insert_new(connection, watches), vars(watch))).rowcount
        )
    else:
        is_news = after.has_ended != before.has_ended or bool(before.hold and not after.hold)
    if is_news:
        await outbox.add(connection, [look_at(after.id)])


async def find(connection: AsyncConnection, subscription: str) -> Watch | None:
    row = (await connection.execute(_OPEN.filter_by(subscription_id=subscription))).first()
    return _watch(row) if row else None


async def save(connection: AsyncConnection, watch: Watch) -> bool:
    """False if somebody else has saved it since it was read."""
    this = update(watches).filter_by(subscription_id=watch.subscription_id, revision=watch.revision)
    values = {"seen": watch.seen, "ended_at": watch.ended_at, "revision": watch.revision + 1}
    return bool((await connection.execute(this.values(values))).rowcount)


async def named_there(
    connection: AsyncConnection, system: str, old_ids: Collection[str]
) -> list[Watch]:
    query = _OPEN.where(watches.c.system == system, watches.c.old_id.in_(old_ids))
    return [_watch(row) for row in await connection.execute(query)]


def of_system(ledger: Ledger, system: str, *, unseen: bool = False) -> Scan[Watch]:
    query = _OPEN.filter_by(system=system, **({"seen": None} if unseen else {}))
    return Scan(ledger, query, watches.c.subscription_id, _watch)


def ever_watched(ledger: Ledger, system: str) -> Scan[str]:
    id = watches.c.subscription_id
    return Scan(ledger, select(id).filter_by(system=system), id, lambda row: row.subscription_id)


async def end(connection: AsyncConnection, subscriptions: Collection[str]) -> int:
    """A look that is under way can then save nothing. Says how many were still watched."""
    these = update(watches).where(_IS_OPEN, watches.c.subscription_id.in_(subscriptions))
    ended = these.values(ended_at=real_time.now(), revision=watches.c.revision + 1)
    return (await connection.execute(ended)).rowcount


async def start_poll(ledger: Ledger, system: str, every: timedelta) -> datetime | None:
    """Up to when the system's changes have been read, or None if no poll is due."""
    now, oldest = real_time.now(), select(func.min(watches.c.since)).filter_by(system=system)
    async with ledger.reading() as connection:
        since: datetime | None = await connection.scalar(oldest.where(_IS_OPEN))
    if since is None:
        return None
    async with ledger.transaction() as connection:
        first = {"system": system, "read_up_to": since, "started_at": now - every}
        await connection.execute(insert_new(connection, polls), first)
        due = update(polls).where(polls.c.system == system, polls.c.started_at <= now - every)
        read_up_to: datetime | None = await connection.scalar(
            due.values(started_at=now).returning(polls.c.read_up_to)
        )
    return read_up_to and max(read_up_to, since)


async def finish_poll(
    connection: AsyncConnection, system: str, read_up_to: datetime, *, is_switched_off: bool
) -> None:
    values = {"read_up_to": read_up_to, "is_switched_off": is_switched_off}
    await connection.execute(update(polls).filter_by(system=system).values(values))


def _watch(row: AnyRow) -> Watch:
    return Watch(**row._asdict())
