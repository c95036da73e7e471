"""What a plan change would cost, from the rules that would charge it. Nothing is stored."""

from contextlib import suppress
from datetime import UTC, datetime

from duely.billing.calendar import local
from duely.billing.commands import CUSTOMER, Change
from duely.billing.decide import decide
from duely.billing.errors import InvalidInput, Refused
from duely.billing.money import to_major
from duely.billing.orders.cycle import LATEST_CYCLE
from duely.billing.plans import phases
from duely.billing.plans.plan_change import Quote, quote
from duely.billing.requests import ChangePreview, PreviewChange, PreviewedLine
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.unit_of_work import UnitOfWork
from duely.ledger import catalogue, subscriptions
from duely.operations.services import Services
from duely.operations.subscriptions.apply_event import context_for
from duely.operations.subscriptions.show import require_subscription


async def quote_change(services: Services, subscription: Subscription, command: Change) -> Quote:
    now = datetime.now(UTC)
    async with services.ledger.reading() as connection:
        subscription = (
            await subscriptions.load(connection, subscription.id, LATEST_CYCLE) or subscription
        )
        context = await context_for(services, connection, subscription, command, now)
    # Whatever would refuse the change refuses its preview.
    decide(subscription, command, context, now)
    return quote(UnitOfWork(subscription, context, now), command)


async def plans_on_offer(services: Services, subscription: Subscription) -> dict[str, Quote]:
    """The other plans that the customer could change to now, unaided."""
    if (current := subscription.terms.plan) is None:
        return {}
    async with services.ledger.reading() as connection:
        others = (await catalogue.excerpt(connection, [current])).plan(current).switch_to
    offers = {}
    for plan in others:
        with suppress(InvalidInput, Refused):
            command = Change(plan=plan, actor=CUSTOMER)
            offers[plan] = await quote_change(services, subscription, command)
    offers.pop(current, None)
    return offers


async def preview_change(services: Services, request: PreviewChange) -> ChangePreview:
    subscription = await require_subscription(services, request.subscription)
    offer = await quote_change(services, subscription, request.change)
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
        recurring_total=phases.recurring_total(offer.terms).major,
    )
