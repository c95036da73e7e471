"""One subscription's trouble is put before staff, and the work at hand goes on without it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from duely import real_time
from duely.billing.effects import AlertKind, RaiseAlert
from duely.billing.errors import DuelyError, RuleFailed, SetAside, Unavailable
from duely.ledger import outbox, timeline
from duely.ledger.engine import AsyncConnection, Ledger

REPEAT_SECONDS = 60

log = structlog.get_logger()


def alert_key(id: str, code: str) -> str:
    return f"{AlertKind.SET_ASIDE}/{id}/{code}"


async def raise_alert(connection: AsyncConnection, id: str | None, alert: RaiseAlert) -> None:
    """For a subscription that may not load. A worker then tells whoever is to hear of it."""
    if entry := await timeline.raise_alert(connection, id, alert):
        [told] = await timeline.append(connection, id, [entry], "duely") if id else [entry]
        await outbox.add(connection, [outbox.Outgoing(outbox.ALERT, id, told)])


class Reporter:
    """Raises each alert in a task of its own, as its finder may hold a transaction."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._reported_at: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        ledger.on_unreadable = self.report

    def report(self, trouble: SetAside) -> None:
        key, now = alert_key(trouble.id, trouble.code), time.monotonic()
        if now - self._reported_at.get(key, -REPEAT_SECONDS) < REPEAT_SECONDS:
            return
        self._reported_at[key] = now
        log.error(trouble.message, subscription=trouble.subscription)
        task = asyncio.create_task(self._raise_alert(key, trouble))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    @contextmanager
    def running_rules(self, id: str) -> Iterator[None]:
        """An error that no rule meant to raise leaves it as RuleFailed."""
        try:
            yield
        except DuelyError:
            raise
        except Exception as error:
            self.report(failure := RuleFailed(id, error))
            raise failure from None

    @contextmanager
    def if_it_fails(self, id: str) -> Iterator[None]:
        """For one turn of a loop over subscriptions."""
        with suppress(SetAside), self.running_rules(id):
            yield

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    async def _raise_alert(self, key: str, trouble: SetAside) -> None:
        alert = RaiseAlert(real_time.now(), key, AlertKind.SET_ASIDE, f"{trouble.message}.")
        with suppress(Unavailable):
            async with self._ledger.transaction() as connection:
                await raise_alert(connection, trouble.subscription, alert)
