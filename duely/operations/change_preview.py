"""What a plan change would cost, from the rules that would charge it. Nothing is stored."""

from datetime import UTC, datetime

from duely.billing import plan_change, upcoming
from duely.billing.calendar import local
from duely.billing.decide import decide
from duely.billing.draft import Draft
from duely.billing.money import to_major
from duely.billing.requests import ChangePreview, PreviewChange, PreviewedLine
from duely.operations.apply_event import context_for
from duely.operations.services import Services
from duely.operations.show import require_subscription


async def preview_change(services: Services, request: PreviewChange) -> ChangePreview:
    subscription = await require_subscription(services, request.subscription)
    command, now = request.change, datetime.now(UTC)
    async with services.ledger.reading() as connection:
        context = await context_for(services, connection, subscription, command, now)
    # Whatever would refuse the change refuses its preview.
    decide(subscription, command, context, now)
    offer = plan_change.quote(Draft(subscription, context, now), command)

    currency, at = offer.terms.currency, local(offer.at, subscription.timezone)
    return ChangePreview(
        applies_now=offer.applies_now,
        applies_at=at,
        prorate_at=at if offer.bill else None,
        currency=currency,
        total=to_major(offer.bill.total.minor if offer.bill else 0, currency),
        lines=[
            PreviewedLine(
                kind=line.kind,
                name=line.name,
                quantity=line.quantity,
                tax=to_major(line.tax, currency),
                total=to_major(line.total, currency),
            )
            for line in (offer.bill.lines if offer.bill else ())
        ],
        plan=offer.terms.plan,
        interval=offer.terms.interval,
        recurring_total=upcoming.recurring_total(offer.terms).major,
    )
