"""Writes a decision's effects, in the transaction that stores its state."""

from typing import assert_never

from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing import effects
from duely.billing.decide import Decision
from duely.ledger import journal, outbox
from duely.operations.announce import announcements
from duely.operations.services import Services


async def record_effects(
    services: Services, connection: AsyncConnection, decision: Decision, actor: str
) -> bool:
    """Says whether anything went into the outbox."""
    subscription = decision.subscription
    entries: list[effects.Entry] = []
    outgoing: list[outbox.Outgoing] = []
    for effect in decision.effects:
        match effect:
            case effects.Entry():
                entries.append(effect)
            case effects.PlaceOrder():
                entries.append(await journal.place_order(connection, subscription, effect))
            case effects.RaiseAlert():
                if raised := await journal.raise_alert(connection, subscription.id, effect):
                    entries.append(raised)
            case effects.ClearAlert():
                await journal.clear_alert(connection, effect.key)
            case effects.SendRefund():
                outgoing.append(outbox.Outgoing(outbox.REFUND, subscription.id, effect))
            case _:
                assert_never(effect)
    recorded = await journal.append(connection, subscription.id, entries, actor)
    outgoing += announcements(services, subscription, recorded)
    await outbox.add(connection, outgoing)
    return bool(outgoing)
