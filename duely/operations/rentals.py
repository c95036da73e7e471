"""Availability, and the bookings that a shop makes outside any subscription."""

from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from typing import Any

from sqlalchemy import Row, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.errors import NotFound, Refused
from duely.billing.plans.catalogue import Item
from duely.billing.requests import (
    Availability,
    Booking,
    CancelBooking,
    DateRange,
    FreeUnits,
    ListReservations,
    Reservation,
)
from duely.ledger import catalogue, reservations
from duely.ledger.engine import insert_new
from duely.ledger.tables.catalogue import reservations as table
from duely.operations.services import Services


async def availability(services: Services, dates: DateRange) -> Availability:
    async with services.ledger.snapshot() as connection:
        item = await catalogue.item(connection, dates.item)
        ends_on = _with_turnover(item, dates)
        taken = await reservations.taken_by_day(connection, item.id, dates.starts_on, ends_on)
    # A unit that came back late can leave more reserved than there is.
    runs = groupby(taken, lambda step: max(item.stock - step[1], 0))
    changes = [FreeUnits(starts_on=next(steps)[0], free=free) for free, steps in runs]
    free = min(change.free for change in changes)
    return Availability(**dict(dates), stock=item.stock, free=free, changes=changes)


async def book(services: Services, booking: Booking) -> Reservation:
    asked = {
        "booking": booking.id,
        "item": booking.item,
        "quantity": booking.quantity,
        "starts_on": booking.starts_on,
        "booked_until": booking.ends_on,
    }
    async with services.ledger.transaction() as connection:
        item = await catalogue.item(connection, booking.item, lock=True)
        ends_on = _with_turnover(item, booking)
        new = await connection.execute(insert_new(connection, table), asked | {"ends_on": ends_on})
        if new.rowcount:
            days = (item.id, booking.starts_on, ends_on)
            room = item.stock - booking.quantity
            if day := await reservations.first_day_short(connection, *days, room):
                raise reservations.out_of_stock(item.id, day)
            await reservations.take_units(connection, *days, booking.quantity)
        row = await _booking(connection, booking.id)
    if not asked.items() <= row._asdict().items():
        raise Refused("id_taken", f"Booking {booking.id} was made with different details")
    if row.cancelled_at:
        raise Refused("id_taken", f"Booking {booking.id} was cancelled; a new one needs a new ID")
    return _view(row)


async def cancel_booking(services: Services, request: CancelBooking) -> Reservation:
    """The row stays, so that a late repeat of the booking cannot take the units again."""
    standing = (table.c.booking == request.id) & table.c.cancelled_at.is_(None)
    cancel = update(table).where(standing).values(cancelled_at=datetime.now(UTC))
    async with services.ledger.transaction() as connection:
        row = await _booking(connection, request.id)
        await catalogue.item(connection, row.item, lock=True)
        if (await connection.execute(cancel)).rowcount:
            days = (row.item, row.starts_on, row.ends_on)
            await reservations.take_units(connection, *days, -row.quantity)
        return _view(await _booking(connection, request.id))


async def list_reservations(services: Services, request: ListReservations) -> list[Reservation]:
    """Oldest first, without the cancelled ones."""
    query = select(table).where(table.c.id > request.after, table.c.cancelled_at.is_(None))
    if request.item:
        query = query.where(table.c.item == request.item)
    async with services.ledger.reading() as connection:
        rows = await connection.execute(query.order_by(table.c.id).limit(request.limit))
    return [_view(row) for row in rows]


def _with_turnover(item: Item, dates: DateRange) -> date:
    return dates.ends_on + timedelta(days=item.turnover_days)


async def _booking(connection: AsyncConnection, id: str) -> Row[Any]:
    if row := (await connection.execute(select(table).where(table.c.booking == id))).first():
        return row
    raise NotFound(f"There is no booking {id}")


def _view(row: Row[Any]) -> Reservation:
    return Reservation.model_validate(row, from_attributes=True)
