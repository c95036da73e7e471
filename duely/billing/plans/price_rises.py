"""Which prices a subscription should move to, and what that would mean for it."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import cache

from duely.billing.calendar import Interval, local
from duely.billing.commands import Reprice
from duely.billing.orders.pricing import recurring_total
from duely.billing.plans import phases, repricing
from duely.billing.plans.catalogue import Catalogue
from duely.billing.requests import NewPrice, PriceRise
from duely.billing.subscriptions.subscription import Phase, Subscription
from duely.billing.unit_of_work import UnitOfWork

Prices = tuple[Decimal, ...]
PriceRule = Callable[[Subscription], Prices | None]
"""The unit prices that a subscription should have, or None if the rule is not about it."""


def current_prices(catalogue: Catalogue) -> PriceRule:
    @cache
    def offered(plan: str, currency: str, group: str | None, interval: Interval) -> Prices:
        terms = catalogue.terms(plan, currency=currency, group=group, interval=interval)
        return terms.unit_prices

    def rule(subscription: Subscription) -> Prices | None:
        terms, group = subscription.terms, subscription.customer.group
        return offered(terms.plan, terms.currency, group, terms.interval) if terms.plan else None

    return rule


def raised_prices(rise: PriceRise, catalogue: Catalogue) -> PriceRule:
    """Targets are amounts and never percentages, so a second run raises nothing further."""
    current = current_prices(catalogue)

    def rule(subscription: Subscription) -> Prices | None:
        terms = subscription.terms
        chosen = [rise.sku in (None, line.sku) for line in terms.lines]
        if rise.currency not in (None, terms.currency) or not any(chosen):
            return None
        targets = current(subscription) if rise.to is None else (rise.to,) * len(chosen)
        return targets and tuple(
            max(line.unit_price, target) if is_chosen else line.unit_price
            for line, target, is_chosen in zip(terms.lines, targets, chosen, strict=True)
        )

    return rule


def heading_for(subscription: Subscription) -> Prices:
    return (subscription.phase("repriced") or subscription.phases[0]).terms.unit_prices


def foresee(work: UnitOfWork, command: Reprice) -> NewPrice:
    """Changes `work`, so give it one that will not be stored."""
    subscription, terms = work.subscription, work.subscription.terms
    repricing.reprice(work, command)
    phase = subscription.phase("repriced") or Phase(terms=terms, start=work.now)
    scheduled = subscription.next_terms
    leaves = scheduled and not phases.repriced_under(subscription, scheduled)
    return NewPrice(
        subscription=subscription.id,
        customer=subscription.customer.id,
        currency=terms.currency,
        previous_total=recurring_total(terms).major,
        total=recurring_total(phase.terms).major,
        first_renewal_at=None if leaves else _first_renewal_from(subscription, phase.start),
    )


def _first_renewal_from(subscription: Subscription, moment: datetime) -> datetime | None:
    while subscription.next_due_at < moment or subscription.next_cycle in subscription.skips:
        subscription.next_cycle += 1
    if subscription.cancelling or not subscription.has_next_cycle:
        return None
    return local(subscription.next_due_at, subscription.timezone)
