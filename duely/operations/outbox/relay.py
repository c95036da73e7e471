"""Delivers the outbox. Each channel has its own lane, so a dead one holds up no other."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import structlog

from duely.billing.errors import Unavailable
from duely.ledger import outbox
from duely.ledger.outbox import Leased
from duely.operations.services import Services

POLL_SECONDS = 0.5
GATHER_SECONDS = 0.1
"""A pause after each look, so that a burst of commits is leased in batches."""

log = structlog.get_logger()


class NotYet(Exception):
    """Deliver this again later. The message is stored and logged, so it holds no personal data."""

    def __init__(self, reason: str, wait: timedelta | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


@dataclass(frozen=True)
class Channel:
    name: str
    deliver: Callable[[Services, Leased], Awaitable[None]]
    """Returning means done. Any exception means again later, so a repeat must be harmless."""
    at_once: int = 20
    timeout: timedelta = timedelta(seconds=30)
    longest_wait: timedelta = timedelta(minutes=5)


async def run_relay(services: Services, channels: Sequence[Channel]) -> None:
    lanes: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        while True:
            services.outbox_filled.clear()
            idle = [c for c in channels if c.name not in lanes or lanes[c.name].done()]
            try:
                busy = await outbox.channels_with_work(services.ledger, [c.name for c in idle])
            except Unavailable as error:
                log.warning("the relay cannot read the outbox", cause=error.message)
                await asyncio.sleep(2)
                continue
            for channel in idle:
                if channel.name in busy:
                    lanes[channel.name] = group.create_task(_run_lane(services, channel))
            await asyncio.sleep(GATHER_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await services.outbox_filled.wait()


async def drain(services: Services, channel: Channel) -> None:
    """Tries once each message of the channel that is ready."""
    while await deliver_batch(services, channel, channel.at_once) == channel.at_once:
        pass


async def deliver_batch(services: Services, channel: Channel, most: int) -> int:
    ledger = services.ledger
    batch = await outbox.lease(ledger, channel.name, most, channel.timeout * 1.5)
    delivered = await asyncio.gather(*(_deliver(services, channel, each) for each in batch))
    await outbox.finish(ledger, [m for m, done in zip(batch, delivered, strict=True) if done])
    return len(batch)


async def _run_lane(services: Services, channel: Channel) -> None:
    try:
        await drain(services, channel)
    except Unavailable as error:
        log.warning("the relay cannot reach the outbox", channel=channel.name, cause=error.message)


async def _deliver(services: Services, channel: Channel, message: Leased) -> bool:
    try:
        async with asyncio.timeout(channel.timeout.total_seconds()):
            await channel.deliver(services, message)
    except Exception as error:
        # Another error's text could hold an address, so only its type is kept.
        cause = str(error) if isinstance(error, NotYet | Unavailable) else type(error).__name__
        wait = error.wait if isinstance(error, NotYet) else None
        if wait is None:
            wait = _back_off(channel, message.tries)
            log.warning("not delivered yet", channel=channel.name, message=message.id, cause=cause)
        await outbox.put_off(services.ledger, message, wait, cause)
        return False
    return True


def _back_off(channel: Channel, tries: int) -> timedelta:
    wait = min(timedelta(seconds=2 ** min(tries - 1, 20)), channel.longest_wait)
    return wait * random.uniform(0.75, 1)
