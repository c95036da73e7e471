"""The emergency brake. No send is counted, and so none is made, while any stop stands."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.values import Value
from duely.ledger.engine import insert_new
from duely.ledger.tables.installation import stops

Cause = Literal["staff", "too_often", "restored", "foreign"]
UNTRUSTED: tuple[Cause, ...] = ("restored", "foreign")
"""The ledger itself is in doubt, so the outbox is held too, and only `duely repair` lifts it."""

IS_STOPPED = select(stops.c.cause).exists()
IS_UNTRUSTED = select(stops.c.cause).where(stops.c.cause.in_(UNTRUSTED)).exists()
IS_FOREIGN = select(stops.c.cause).where(stops.c.cause == "foreign").exists()


class Stop(Value):
    cause: Cause
    message: str
    actor: str
    at: datetime


async def pull(connection: AsyncConnection, cause: Cause, message: str, actor: str) -> bool:
    """False if it was stopped for this cause already."""
    row = {"cause": cause, "message": message, "actor": actor, "at": datetime.now(UTC)}
    return bool((await connection.execute(insert_new(connection, stops), row)).rowcount)


async def release(connection: AsyncConnection, causes: Collection[Cause]) -> None:
    await connection.execute(delete(stops).where(stops.c.cause.in_(causes)))


async def standing_stops(connection: AsyncConnection) -> list[Stop]:
    return [Stop(**row._asdict()) for row in await connection.execute(select(stops))]
