"""The installation under attack, and the tally of what was done to it."""

import asyncio
import signal
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import select
from temporalio.service import RPCError

from bench.faults.traps import Step, Trap
from bench.faults.worker import UNGUARDED
from bench.processes import Process
from bench.stack import Stack
from duely import messages
from duely.billing.errors import Unavailable
from duely.ledger.tables.subscriptions import subscriptions

Result = TypeVar("Result")

WATCH_SECONDS = 0.25
OUTAGE_SECONDS = 120


async def patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """The campaign's own calls meet the outages that it causes."""
    deadline = time.monotonic() + OUTAGE_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unavailable, RPCError):
            return await call()
        await asyncio.sleep(0.5)
    return await call()


class Arena:
    def __init__(self, stack: Stack) -> None:
        self.stack, self.services = stack, stack.services
        self.processes = dict(stack.servers)
        self.upheaval = asyncio.Lock()
        """Held while a process is down or frozen on purpose, so one worker is always up."""
        self.faults: Counter[str] = Counter()
        self.crashes: list[str] = []
        self.settled_after_kill: list[float] = []
        self.revisions: dict[str, int] = {}
        self._traps = stack.folder / "traps"

    async def open(self, *, guarded: bool) -> None:
        self._traps.mkdir()
        launch = ["-m", "bench.faults.worker", str(self._traps), *([] if guarded else [UNGUARDED])]
        starting = {name: self.stack.start(name, *launch) for name in ("worker-1", "worker-2")}
        starting["web"] = self.stack.start_web()
        self.processes |= zip(starting, await asyncio.gather(*starting.values()), strict=True)

    def trap(self, subscription: str, step: Step) -> Trap:
        return Trap(self._traps, subscription, step)

    def process(self, pid: int) -> Process:
        return next(process for process in self.processes.values() if process.pid == pid)

    async def crash(self, name: str) -> None:
        # SIGQUIT makes PostgreSQL abort with all its children, and recover as after a crash.
        await self.processes[name].stop(signal.SIGQUIT if name == "postgres" else signal.SIGKILL)

    async def supervise(self) -> None:
        """A process that dies by itself fails the run. It is started again all the same."""
        while True:
            await asyncio.sleep(1)
            async with self.upheaval:
                for name, process in self.processes.items():
                    if not process.is_running:
                        self.crashes.append(f"{name}: {process.log.read_text()[-1500:]}")
                        await process.start()

    async def watch(self) -> None:
        """One query tells every subscriber whether there is anything new to read."""
        row = subscriptions.c
        while True:
            with suppress(Unavailable):
                async with self.services.ledger.reading() as connection:
                    watched = select(row.id, row.revision).where(row.id.in_(list(self.revisions)))
                    for id, revision in await connection.execute(watched):
                        if id in self.revisions:
                            self.revisions[id] = revision
            await asyncio.sleep(WATCH_SECONDS)

    async def signal(self, subscription: str, command: str, **fields: Any) -> None:
        temporal = (await self.services.client()).temporal
        await patiently(
            lambda: temporal.start_workflow(
                messages.SUBSCRIPTION_WORKFLOW,
                id=messages.subscription_workflow_id(subscription),
                task_queue=messages.TASK_QUEUE,
                start_signal=command,
                start_signal_args=[fields],
            )
        )

    async def tell_sandbox(self, path: str, **fields: Any) -> None:
        (await self.stack.sandbox.post(path, json=fields)).raise_for_status()

    async def ask_sandbox(self, path: str, **query: str) -> Any:
        return (await self.stack.sandbox.get(path, params=query)).raise_for_status().json()
