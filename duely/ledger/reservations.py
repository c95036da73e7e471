"""Who holds how many units of an item on which days. An end date is exclusive."""

from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.effects import Reserve
from duely.billing.errors import Refused
from duely.ledger import catalogue
from duely.ledger.tables.catalogue import reservations, units_taken


class StoredReservation(NamedTuple):
    id: int
    item: str
    quantity: int
    starts_on: date
    ends_on: date
    subscription_id: str | None
    booking: str | None
    booked_until: date | None
    """The end that a booking asked for, without the turnover time."""
    cancelled_at: datetime | None


async def taken_by_day(
    connection: AsyncConnection, item: str, starts_on: date, ends_on: date
) -> list[tuple[date, int]]:
    """The units taken on the first day, and on each later day in the range when that changes."""
    of_item, day = units_taken.c.item == item, units_taken.c.day
    total = select(func.coalesce(func.sum(units_taken.c.difference), 0))
    taken = [(starts_on, int(await connection.scalar(total.where(of_item, day <= starts_on)) or 0))]
    later = select(day, units_taken.c.difference).where(of_item, day > starts_on, day < ends_on)
    for changes_on, difference in await connection.execute(later.order_by(day)):
        taken.append((changes_on, taken[-1][1] + difference))
    return taken


async def first_day_short(
    connection: AsyncConnection, item: str, starts_on: date, ends_on: date, most_taken: int
) -> date | None:
    taken = await taken_by_day(connection, item, starts_on, ends_on)
    return next((day for day, units in taken if units > most_taken), None)


def out_of_stock(item: str, day: date) -> Refused:
    return Refused("out_of_stock", f"Not enough of {item} is free on {day}")


async def take_units(
    connection: AsyncConnection, item: str, starts_on: date, ends_on: date, quantity: int
) -> None:
    """Call with the item locked. A negative quantity, or a reversed range, gives units back."""
    for day, difference in ((starts_on, quantity), (ends_on, -quantity)):
        this = (units_taken.c.item == item) & (units_taken.c.day == day)
        added = update(units_taken).values(difference=units_taken.c.difference + difference)
        if not (await connection.execute(added.where(this))).rowcount:
            row = {"item": item, "day": day, "difference": difference}
            await connection.execute(insert(units_taken), row)


async def reserve(connection: AsyncConnection, subscription: str, wanted: Reserve) -> date:
    """Makes or moves a subscription's one reservation, and says where it now ends.

    Only the days being added are checked, so a member's own hold is never in the way.
    """
    item = await catalogue.item(connection, wanted.item, lock=True)
    own = reservations.c.subscription_id == subscription
    held_until: date | None = await connection.scalar(select(reservations.c.ends_on).where(own))
    from_day, ends_on = held_until or wanted.starts_on, wanted.ends_on
    if from_day < ends_on and wanted.if_taken != "keep":
        room = item.stock - wanted.quantity
        blocked_on = await first_day_short(connection, item.id, from_day, ends_on, room)
        if blocked_on and wanted.if_taken == "refuse":
            raise out_of_stock(item.id, blocked_on)
        ends_on = blocked_on or ends_on

    await take_units(connection, item.id, from_day, ends_on, wanted.quantity)
    if held_until:
        await connection.execute(update(reservations).where(own).values(ends_on=ends_on))
    else:
        row = {"item": item.id, "quantity": wanted.quantity, "starts_on": wanted.starts_on}
        await connection.execute(
            insert(reservations), row | {"ends_on": ends_on, "subscription_id": subscription}
        )
    return ends_on


async def of_subscription(
    connection: AsyncConnection, subscription: str
) -> StoredReservation | None:
    query = select(reservations).where(reservations.c.subscription_id == subscription)
    row = (await connection.execute(query)).first()
    return StoredReservation(**row._asdict()) if row else None


async def page(
    connection: AsyncConnection, *, item: str | None, after: int, limit: int
) -> list[StoredReservation]:
    """Oldest first, without the cancelled ones."""
    held = reservations.c
    query = select(reservations).where(held.id > after, held.cancelled_at.is_(None))
    if item:
        query = query.where(held.item == item)
    rows = await connection.execute(query.order_by(held.id).limit(limit))
    return [StoredReservation(**row._asdict()) for row in rows]
