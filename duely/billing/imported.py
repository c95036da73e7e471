"""Subscriptions that come from another system."""

from duely.billing.commands import Activate
from duely.billing.draft import Draft


def activate(draft: Draft, command: Activate) -> None:
    draft.subscription.dormant = False
