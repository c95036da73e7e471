"""What the portal's overview says of a subscription's plan, rental and credits."""

from typing import Any

from duely.billing.orders.pricing import recurring_total
from duely.billing.requests import ListEntries
from duely.notify.formats import every
from duely.operations.credits.entries import list_entries
from duely.operations.subscriptions.change_preview import plans_on_offer
from duely.web.customer.access import Visit

PRICE_WORDS = {"recurring_total": recurring_total, "how_often": every}


async def holdings(visit: Visit) -> dict[str, Any]:
    services, subscription = visit.services, visit.subscription
    latest = await list_entries(services, ListEntries(customer=subscription.customer.id, limit=1))
    return PRICE_WORDS | {
        "plans": await plans_on_offer(services, subscription),
        "credits": latest[0].balance if latest else 0 if subscription.terms.allowance else None,
    }
