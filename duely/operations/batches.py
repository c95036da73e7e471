"""Walking the whole book in constant memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

from sqlalchemy import Column, Select

from duely.ledger.engine import Ledger

Item = TypeVar("Item")
Progress = Callable[[str], None]

PAGE = 500
AT_ONCE = 16


async def pages(
    ledger: Ledger, query: Select[Any], key: Column[Any]
) -> AsyncIterator[Sequence[Any]]:
    """In order of `key`, which must be unique and among the query's columns."""
    page = query = query.order_by(key).limit(PAGE)
    while True:
        async with ledger.reading() as connection:
            rows = (await connection.execute(page)).all()
        if not rows:
            return
        yield rows
        page = query.where(key > rows[-1]._mapping[key])


async def for_each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[object]], at_once: int = AT_ONCE
) -> None:
    """A few at a time. The first failure stops the rest."""
    waiting = iter(items)

    async def lane() -> None:
        for item in waiting:
            await work(item)

    lanes = [asyncio.create_task(lane()) for _ in range(at_once)]
    try:
        await asyncio.gather(*lanes)
    finally:
        for each in lanes:
            each.cancel()
