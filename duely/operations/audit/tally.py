"""Long work that says how far it has got."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from duely.ledger.paging import Scan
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

    async def for_each_in(
        self, scan: Scan[Item], work: Callable[[Item], Awaitable[object]]
    ) -> None:
        self.total = await scan.count()
        async for page in scan.pages():
            await self.for_each(page, work)
