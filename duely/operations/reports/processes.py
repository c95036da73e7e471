"""A few processes of low priority for long sums. They last while anyone has work for them."""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from duely.billing.errors import DuelyError, Unavailable
from duely.operations.monitoring.logs import configure_logging
from duely.operations.services import open_services
from duely.settings import Settings

PROCESSES = min(os.cpu_count() or 1, 2)
NICENESS = 10

Work = Callable[..., Awaitable[Any]]
"""Takes services of its own, and then its arguments."""


class Processes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool: ProcessPoolExecutor | None = None
        self._users = 0
        self.turn_in_this_one = asyncio.Lock()
        """For sums too short to send away, so that many at once do not crowd out other work."""

    @contextmanager
    def running(self) -> Iterator[Callable[..., Coroutine[Any, Any, Any]]]:
        """Gives `run(work, *arguments)`."""
        # A fork would inherit connections, and locks that other threads hold.
        spawning = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(
            PROCESSES, spawning, initializer=_set_up, initargs=(self._settings,)
        )
        self._users += 1
        try:
            yield partial(self._run, self._pool)
        finally:
            self._users -= 1
            if not self._users:
                self._stop()

    async def aclose(self) -> None:
        self._stop()

    async def _run(self, pool: ProcessPoolExecutor, work: Work, *arguments: object) -> Any:
        # Work that has begun cannot be stopped, so it counts as a user until it ends. Otherwise
        # each caller who left would leave processes behind, and the next would start more.
        with self.running():
            try:
                return await _outcome(pool.submit(_work, self._settings, work, *arguments))
            except BrokenExecutor:
                raise Unavailable("A process that was forecasting has died. Try again.") from None

    def _stop(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._pool = None


async def _outcome(future: Future[Any]) -> Any:
    ended = asyncio.wrap_future(future)
    try:
        return await asyncio.shield(ended)
    finally:
        if not future.cancel():
            await asyncio.gather(ended, return_exceptions=True)


def _set_up(settings: Settings) -> None:
    configure_logging(settings)
    # Ctrl-C reaches the whole group, and it is for the parent to end the work.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(NICENESS)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """One that is killed shuts no pool down."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(settings: Settings, work: Work, *arguments: object) -> Any:
    async def with_services() -> Any:
        async with open_services(settings) as services:
            return await work(services, *arguments)

    try:
        return asyncio.run(with_services())
    except DuelyError as error:
        # Of our errors, only this one can be unpickled.
        raise Unavailable(error.message) from None
