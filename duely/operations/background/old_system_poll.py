"""Notices changes in the old systems. A poll only says which subscriptions to look at again."""

import asyncio
from collections import defaultdict
from datetime import datetime, timedelta

import structlog

from duely import real_time
from duely.billing.errors import DuelyError
from duely.imports.old_system import SwitchedOff
from duely.ledger import outbox, timeline, watches
from duely.ledger.paging import PAGE
from duely.operations.imports.old_systems import NAMES, Source, is_in_the_settings, require_source
from duely.operations.imports.watch import alert_about_silence, silence_key
from duely.operations.services import Services

OVERLAP = timedelta(minutes=10)
"""Each poll looks this much further back, since the old system's clock is not ours."""
ALERT_AFTER = timedelta(hours=1)

log = structlog.get_logger()


async def run_old_system_poller(services: Services) -> None:
    """Every worker runs this, and one of them polls each time."""
    while True:
        for system in NAMES:
            try:
                await poll(services, system)
            except Exception as error:
                # Nothing that an old system answers may stop the worker that charges.
                log.warning("not polled", old_system=system, cause=type(error).__name__)
        await asyncio.sleep(services.settings.shop.poll_seconds)


async def poll(services: Services, system: str) -> None:
    if not is_in_the_settings(services, system):
        # The turn is left to a worker that can ask.
        return
    every = timedelta(seconds=services.settings.shop.poll_seconds)
    since, now = await watches.start_poll(services.ledger, system, every), real_time.now()
    if since is None:
        return
    try:
        await _queue_looks(services, system, require_source(services, system), since - OVERLAP)
        is_read = True
    except SwitchedOff:
        is_read = False
    except DuelyError as error:
        if now - since > every + ALERT_AFTER:
            await alert_about_silence(services, system, error)
        raise
    async with services.ledger.transaction() as connection:
        read_up_to = now if is_read else since
        await watches.finish_poll(connection, system, read_up_to, is_switched_off=not is_read)
        await timeline.clear_alert(connection, silence_key(system))


async def _queue_looks(services: Services, system: str, source: Source, since: datetime) -> None:
    ledger, changes = services.ledger, defaultdict[str, set[str]](set)
    async for old_id, change in source.changed_since(since):
        changes[old_id].add(change)
    old_ids = list(changes)
    for start in range(0, len(old_ids), PAGE):
        async with ledger.transaction() as connection:
            looks = [
                watches.look_at(watch.subscription_id, change)
                for watch in await watches.named_there(
                    connection, system, old_ids[start : start + PAGE]
                )
                for change in changes[watch.old_id]
            ]
            await outbox.add(connection, looks)
    async for unseen in watches.of_system(ledger, system, unseen=True).pages():
        async with ledger.transaction() as connection:
            await outbox.add(
                connection, [watches.look_at(w.subscription_id, "first") for w in unseen]
            )
    services.outbox_filled.set()
