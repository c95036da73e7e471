"""The stored forecast, and whose turn it is to work it out."""

from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select, update

from duely import real_time
from duely.billing.values import EARLIEST
from duely.ledger.engine import Ledger, insert_new
from duely.ledger.tables.reports import forecast


async def load(ledger: Ledger) -> dict[str, Any] | None:
    async with ledger.reading() as connection:
        figures: dict[str, Any] | None = await connection.scalar(select(forecast.c.figures))
    return figures


async def claim(ledger: Ledger, age: timedelta) -> bool:
    """True for the one worker that finds the last run this old."""
    now = real_time.now()
    async with ledger.transaction() as connection:
        first = {"only_row": 1, "started_at": EARLIEST}
        await connection.execute(insert_new(connection, forecast), first)
        stale = update(forecast).where(forecast.c.started_at <= now - age)
        return bool((await connection.execute(stale.values(started_at=now))).rowcount)


async def store(ledger: Ledger, figures: BaseModel) -> None:
    async with ledger.statement() as connection:
        await connection.execute(update(forecast).values(figures=figures))
