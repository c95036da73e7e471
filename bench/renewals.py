"""Times renewals that all fall due at once, against the textbook shape and Temporal's floor.

    python -m bench.renewals --subscriptions 500 [--json]

Each shape gets a fresh stack, real timers and a worker whose cache is cold.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import uvloop
from sqlalchemy import func, select

from bench import book, yardsticks
from bench.histories import cost_since
from bench.processes import Process, until
from bench.stack import Stack, open_stack
from duely import messages
from duely.billing.commands import Pause, RenewNow
from duely.billing.errors import Unavailable
from duely.client import Client
from duely.ledger.tables.journal import outbox
from duely.ledger.tables.subscriptions import orders

SHAPES = ("duely", "textbook", "floor")
GATEWAY_SECONDS = 0.3
CALLS_PER_CHARGE = 2
WARM_UP = 60
RESTART = timedelta(seconds=8)
SAMPLE = 24
Figures = dict[str, Any]


class Run:
    """One shape, from an empty stack to its figures."""

    def __init__(self, stack: Stack, shape: str, options: argparse.Namespace) -> None:
        self.stack, self.services, self.shape, self.options = stack, stack.services, shape, options
        self.ids = [f"due_{number}" for number in range(options.subscriptions)]
        is_duely = shape == "duely"
        self.sleepers = [
            f"idle_{n}" for n in range(WARM_UP + (options.sleeping if is_duely else 0))
        ]
        self.aged = options.aged and is_duely

    async def figures(self) -> Figures:
        self.client = await self.services.client()
        worker = await self._start_worker()
        due_at = await self._fill()
        await worker.stop()
        await worker.start()
        if datetime.now(UTC) > due_at:
            raise SystemExit("Filling the book ran past the due time. Is the machine busy?")
        processes = self.stack.servers | {"worker": worker}
        idle = await _cpu_during(processes, _sleep_until(due_at))
        orders_before = await self._count(orders)

        commands = asyncio.create_task(self._command_times())
        busy = await _cpu_during(processes, self._finish(due_at, orders_before))
        seconds = (datetime.now(UTC) - due_at).total_seconds()
        commands.cancel()
        await self._require_one_charge_and_order_each(orders_before)
        count = len(self.ids)
        costs = [
            await cost_since(self.client.temporal, self._id(id), due_at) for id in self.ids[:SAMPLE]
        ]
        return {
            "per_second": round(count / seconds, 1),
            "cpu_ms": {
                name: round(1000 * cpu / count, 1) for name, cpu in busy.items() if name != "wall"
            },
            "history_events": round(statistics.mean(events for events, _ in costs), 1),
            # A yardstick's parent ends where a subscription would set its next timer.
            "cloud_actions": round(
                statistics.mean(a for _, a in costs) + (self.shape != "duely"), 2
            ),
            "worker_mb": round(worker.memory_mb()),
            "idle_worker_cpu_percent": round(100 * idle["worker"] / idle["wall"], 1),
            "command_seconds": await commands,
        }

    async def _start_worker(self) -> Process:
        if self.shape == "duely":
            return await self.stack.start_worker()
        return await self.stack.start("yardsticks", "-m", "bench.yardsticks")

    async def _fill(self) -> datetime:
        """The sleepers come first, and their pace says how far off the due time must be."""
        started = datetime.now(UTC)
        await self._add(self.sleepers, started + book.PERIOD - timedelta(days=1))
        pace = (datetime.now(UTC) - started) / len(self.sleepers)
        if self.aged:
            await book.for_each("Playing two years", self.ids, self._age)
        due_at = datetime.now(UTC) + pace * len(self.ids) * (3 if self.aged else 1.4) + RESTART
        due_at = due_at.replace(microsecond=0)
        if self.aged:
            await book.for_each("Setting clocks", self.ids, lambda id: self._bring_due(id, due_at))
        else:
            await self._add(self.ids, due_at)
        await until(self._has_no_mail_waiting, 600)
        return due_at

    async def _add(self, ids: list[str], due_at: datetime) -> None:
        async def add(id: str) -> None:
            await book.store(self.services, id, due_at)
            if self.shape == "duely":
                await book.start_workflow(self.services, id)
            else:
                await self.client.temporal.start_workflow(
                    yardsticks.Parent.run,
                    args=[self.shape, id, due_at],
                    id=id,
                    task_queue=yardsticks.TASK_QUEUE,
                )

        async def is_asleep() -> bool:
            runs = [self.client.temporal.get_workflow_handle(self._id(id)) for id in ids[-20:]]
            return all([(await run.describe()).history_length > 4 for run in runs])

        await book.for_each(f"Signing up for {self.shape}", ids, add)
        await until(is_asleep, 3600, 0.3)

    async def _age(self, id: str) -> None:
        """Two years and up to half a year more, so that runs are at every stage of their life."""
        await self.client.subscribe(book.signup(id, test_clock=True))
        await self.client.advance(id, days=book.PERIOD.days * (24 + self.ids.index(id) % 6) + 1)

    async def _bring_due(self, id: str, due_at: datetime) -> None:
        next_due_at = (await self.client.advance(id, days=0)).next_action_at or due_at
        await self.client.advance(
            id, to=next_due_at - (due_at - datetime.now(UTC)) + timedelta(seconds=-1)
        )

    async def _finish(self, due_at: datetime, orders_before: int) -> None:
        """Until every order is placed, every mail is written and every workflow has moved on."""
        temporal, count = self.client.temporal, len(self.ids)

        async def is_billed() -> bool:
            placed = await self._count(orders) - orders_before
            return placed >= count and await self._has_no_mail_waiting()

        async def has_moved_on() -> bool:
            if self.shape == "duely":
                running = "WorkflowType = 'Cycle' AND ExecutionStatus = 'Running'"
                return not (await temporal.count_workflows(running)).count
            done = "WorkflowType = 'Parent' AND ExecutionStatus = 'Completed'"
            return (await temporal.count_workflows(done)).count >= count

        with book.console.status(f"Renewing {count} as {self.shape}"):
            if self.shape != "floor":
                await until(is_billed, 60 + count, 0.2)
            await until(has_moved_on, 60 + count, 0.2)

    async def _command_times(self) -> Figures | None:
        """Pauses and renews sleepers in turn while the backlog lasts."""
        times: dict[str, list[float]] = {"pause": [], "renew_now": []}
        with suppress(asyncio.CancelledError):
            for number, id in enumerate(
                self.sleepers if self.options.commands and self.shape == "duely" else []
            ):
                await asyncio.sleep(1)
                command, started = RenewNow() if number % 2 else Pause(), time.monotonic()
                with suppress(Unavailable):
                    await Client(self.client.temporal).send(id, command)
                times[command.type].append(time.monotonic() - started)
        return {
            name: {
                "count": len(seen),
                "p95": round(statistics.quantiles(seen, n=20, method="inclusive")[-1], 2),
            }
            for name, seen in times.items()
            if len(seen) > 1
        } or None

    async def _require_one_charge_and_order_each(self, orders_before: int) -> None:
        if self.shape == "floor":
            return
        charges = [
            c for c in (await self.stack.sandbox.get("/_charges")).json() if c["outcome"] == "paid"
        ]
        charged = Counter((charge["subscription"], charge["cycle"]) for charge in charges)
        async with self.services.ledger.reading() as connection:
            renewals = select(orders.c.subscription_id, orders.c.cycle).where(orders.c.cycle > 1)
            ordered = Counter((id, cycle) for id, cycle in await connection.execute(renewals))
        mine = set(self.ids)
        charged, ordered = (
            Counter({k: n for k, n in c.items() if k[0] in mine}) for c in (charged, ordered)
        )
        if charged != ordered or set(charged.values()) != {1} or {id for id, _ in charged} != mine:
            raise SystemExit(f"{self.shape}: not every renewal has one charge and one order")

    async def _has_no_mail_waiting(self) -> bool:
        return not await self._count(outbox, outbox.c.delivered_at.is_(None))

    async def _count(self, table: Any, *conditions: Any) -> int:
        if table is orders:
            conditions = (orders.c.subscription_id.startswith("due"),)
        async with self.services.ledger.reading() as connection:
            return (
                await connection.scalar(select(func.count()).select_from(table).where(*conditions))
                or 0
            )

    def _id(self, subscription: str) -> str:
        is_duely = self.shape == "duely"
        return messages.subscription_workflow_id(subscription) if is_duely else subscription


async def _sleep_until(moment: datetime) -> None:
    await asyncio.sleep((moment - datetime.now(UTC)).total_seconds())


async def _cpu_during(processes: dict[str, Process], work: Awaitable[None]) -> dict[str, float]:
    def read() -> dict[str, float]:
        return {name: p.cpu_seconds() for name, p in processes.items()} | {"wall": time.monotonic()}

    before = read()
    await work
    return {name: after - before[name] for name, after in read().items()}


async def measure(options: argparse.Namespace) -> Figures:
    """Each figure by shape, then Duely's rate as a multiple of each yardstick's."""
    figures: Figures = {}
    for shape in options.shapes:
        async with open_stack(
            file_backed=options.file_backed,
            latency=GATEWAY_SECONDS / CALLS_PER_CHARGE,
            temporal_flags=(),
        ) as stack:
            for name, value in (await Run(stack, shape, options).figures()).items():
                if value is not None:
                    figures.setdefault(name, {})[shape] = value
    rates = figures["per_second"]
    if "duely" in rates:
        figures["against"] = {s: round(rates["duely"] / rates[s], 2) for s in rates if s != "duely"}
    return {"subscriptions": options.subscriptions} | figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add: Callable[..., object] = parser.add_argument
    add("--subscriptions", type=int, default=500, help="how many fall due")
    add("--sleeping", type=int, default=0, help="how many more sleep through it")
    add("--aged", action="store_true", help="play two years of billing first")
    add("--file-backed", action="store_true", help="keep Temporal's data in a file")
    add("--commands", action="store_true", help="time pause and renew-now during the backlog")
    add("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    add("--json", action="store_true")
    options = parser.parse_args()
    figures = uvloop.run(measure(options))
    if options.json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name.replace('_', ' '):24} {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
