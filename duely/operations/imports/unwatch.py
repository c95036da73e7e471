"""Staff's word that an old system is gone, or that what happens in it no longer counts."""

from duely.billing.errors import InvalidInput
from duely.ledger import timeline, watches
from duely.operations.imports.old_systems import NAMES
from duely.operations.imports.watch import silence_key
from duely.operations.safeguards import charging
from duely.operations.services import Services

_ANSWERED = (*watches.ENDED_THERE, "suspended", "billing")
"""A stop for money that the old system has taken, or for a second subscription, still stands."""


async def unwatch(services: Services, system: str, actor: str) -> int:
    """Charges what has waited for it. Says how many subscriptions were still watched."""
    if system not in NAMES:
        raise InvalidInput(f"system: must be {' or '.join(NAMES)}")
    ledger, count = services.ledger, 0
    async for ids in watches.ever_watched(ledger, system).pages():
        async with ledger.transaction() as connection:
            count += await watches.end(connection, ids)
            await watches.lift_stops(connection, ids, _ANSWERED)
    async with ledger.transaction() as connection:
        await timeline.clear_alert(connection, silence_key(system))
    await charging.send_what_waited(services, actor)
    return count
