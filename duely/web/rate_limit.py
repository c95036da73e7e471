"""Counts wrong keys and links for each client address.

Only failures are counted and only failures are turned away, so that somebody guessing from behind
the same proxy cannot lock out a shop or a customer.
"""

import math
import time

from fastapi import Request
from limits import RateLimitItem, RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import FixedWindowRateLimiter

WRONG_GUESSES = RateLimitItemPerMinute(20)


def new_limiter() -> FixedWindowRateLimiter:
    return FixedWindowRateLimiter(MemoryStorage())


async def count_wrong_guess(request: Request, kind: str) -> int | None:
    return await count_try(request, WRONG_GUESSES, kind, address_of(request))


async def count_try(request: Request, limit: RateLimitItem, *whose: str) -> int | None:
    """Past the limit, gives the seconds to send as `Retry-After` with a 429."""
    limiter: FixedWindowRateLimiter = request.app.state.limiter
    if await limiter.hit(limit, *whose):
        return None
    window = await limiter.get_window_stats(limit, *whose)
    return max(1, math.ceil(window.reset_time - time.time()))


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""
