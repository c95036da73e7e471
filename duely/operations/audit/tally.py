"""Long work that says how far it has got."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Column, func, select

from duely.ledger.engine import Ledger
from duely.ledger.figures import AnySelect
from duely.operations import batches

Item = TypeVar("Item")


@dataclass
class Tally:
    progress: batches.Progress
    what: str
    done: int = 0
    total: int = 0

    async def for_each(
        self, items: Collection[Item], work: Callable[[Item], Awaitable[object]]
    ) -> None:
        self.total = max(self.total, self.done + len(items))

        async def counted(item: Item) -> None:
            await work(item)
            self.done += 1
            self.progress(f"{self.what}: {self.done:,} of {self.total:,}")

        await batches.for_each(items, counted)

    async def for_each_row(
        self,
        ledger: Ledger,
        query: AnySelect,
        key: Column[Any],
        work: Callable[[Any], Awaitable[object]],
    ) -> None:
        count = select(func.count()).select_from(query.subquery())
        async with ledger.reading() as connection:
            self.total = await connection.scalar(count) or 0
        async for rows in batches.pages(ledger, query, key):
            await self.for_each(rows, work)
