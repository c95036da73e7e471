"""A page whose answer takes a while. It is sent as it goes, so no proxy gives up on it.

Nothing is kept between requests, and leaving the page ends the work.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import Response
from fastapi.responses import StreamingResponse

from duely.billing.errors import DuelyError
from duely.operations.reports.walk import Progress
from duely.web.console.access import Visit, words_for
from duely.web.errors import status_of

PATIENCE_SECONDS = 1.0

_MARK = b"<!--progress-->"
_BAR = (
    '<p class="progress" role="status"><progress max="{total}" value="{done}"></progress> '
    "Forecasting: {done:,} of {total:,} subscriptions</p>\n"
)

Work = Callable[[Progress], Coroutine[Any, Any, dict[str, Any]]]
"""Gives the facts for the part of the template that follows its mark."""


async def page_when_done(visit: Visit, template: str, work: Work, /, **facts: Any) -> Response:
    """The template also gets `failure`, which it shows below its mark."""
    reached = {"done": 0, "total": 0}
    task = asyncio.create_task(work(lambda done, total: reached.update(done=done, total=total)))

    async def is_done() -> bool:
        return bool((await asyncio.wait([task], timeout=PATIENCE_SECONDS))[0])

    async def finished() -> Response:
        try:
            return await visit.page(template, **facts, **task.result())
        except DuelyError as error:
            failure = words_for(error)
            return await visit.page(template, status_of(error.code), **facts, failure=failure)

    if await is_done():
        return await finished()
    waiting = await visit.page(template, **facts)

    async def body() -> AsyncIterator[bytes]:
        try:
            yield bytes(waiting.body).partition(_MARK)[0]
            yield _BAR.format(**reached).encode()
            while not await is_done():
                yield _BAR.format(**reached).encode()
            yield bytes((await finished()).body).partition(_MARK)[2]
        finally:
            task.cancel()

    headers = {name: text for name, text in waiting.headers.items() if name != "content-length"}
    return StreamingResponse(body(), headers=headers | {"x-accel-buffering": "no"})
