"""Whether WooCommerce still bills a subscription, and the request that stops it."""

from duely.imports.entries import Json, OldSystem
from duely.imports.woocommerce_api import moment

STOP = {"status": "on-hold"}
"""Removes the scheduled renewal and sends no mail. Unlike a cancellation, it can be undone."""


def standing(body: Json) -> OldSystem:
    status = body["status"]
    paid_until = moment(body, "end" if status == "pending-cancel" else "next_payment")
    return OldSystem(
        email=body["billing"]["email"],
        is_billing=status in ("active", "pending") or bool(moment(body, "payment_retry")),
        is_stoppable=status == "active",
        was_cancelled=status not in ("active", "pending", "on-hold"),
        paid_until=paid_until,
        last_billed_at=moment(body, "last_payment"),
    )
