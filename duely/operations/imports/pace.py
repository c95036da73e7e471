"""Keeps the requests of a long run to a gateway's pace, since renewals share its rate limit."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import TypeVar

from duely.billing.errors import Unavailable
from duely.gateways.protocol import TryLater
from duely.operations.services import Services

T = TypeVar("T")

_WAITS_WHEN_BUSY = (0.25, 1, 3)


class Pace:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._next_turn: dict[str, float] = defaultdict(float)

    async def paced(self, name: str, request: Callable[[], Awaitable[T]]) -> T:
        loop, gateway = asyncio.get_running_loop(), self._services.gateways.get(name)
        for wait in (0, *_WAITS_WHEN_BUSY):
            turn = max(self._next_turn[name], loop.time())
            self._next_turn[name] = turn + (1 / gateway.charges_per_second if gateway else 0)
            await asyncio.sleep(turn - loop.time() + wait)
            try:
                return await request()
            except TryLater as error:
                cause = str(error)
        raise Unavailable(f"{name} is not answering: {cause}")
