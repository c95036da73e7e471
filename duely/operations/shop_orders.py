from collections.abc import Sequence

from duely.billing.subscription import Subscription
from duely.ledger.journal import Recorded
from duely.ledger.outbox import Outgoing
from duely.operations.relay import Channel
from duely.operations.services import Services

CHANNELS: list[Channel] = []


def outgoing(
    services: Services, subscription: Subscription, entries: Sequence[Recorded]
) -> list[Outgoing]:
    return []
