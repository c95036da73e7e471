"""Working through many items, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str], None]

AT_ONCE = 16


async def for_each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[object]], at_once: int = AT_ONCE
) -> None:
    """The first failure stops the rest."""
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
