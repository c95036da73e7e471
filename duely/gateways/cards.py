"""Card details from a gateway's reply."""

from typing import Any

from pydantic import ValidationError

from duely.billing.payments.methods import Card


def card_or_none(**details: Any) -> Card | None:
    """They are only for show, so odd ones must not get in the way of recording a payment."""
    try:
        return Card(**details) if any(details.values()) else None
    except ValidationError:
        return None
