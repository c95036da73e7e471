"""Decides who outside Duely hears of each timeline entry."""

from collections.abc import Sequence

from duely.billing.subscription import Subscription
from duely.ledger.journal import Recorded
from duely.ledger.outbox import Outgoing
from duely.operations import mail, shop_orders, webhooks
from duely.operations.services import Services


def announcements(
    services: Services, subscription: Subscription, entries: Sequence[Recorded]
) -> list[Outgoing]:
    """Runs inside the decision's transaction, so it does no I/O."""
    return [
        message
        for audience in (mail, webhooks, shop_orders)
        for message in audience.outgoing(services, subscription, entries)
    ]
