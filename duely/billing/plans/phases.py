"""Terms that wait for a later cycle: a downgrade, or a price rise that has been announced."""

from datetime import datetime
from decimal import Decimal
from fractions import Fraction

from duely.billing.allowances import plan_grants
from duely.billing.commands import Reprice
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused
from duely.billing.money import Money
from duely.billing.orders import pricing
from duely.billing.plans.terms import Terms
from duely.billing.subscriptions.subscription import PriceChange, Subscription, TermsBefore
from duely.billing.unit_of_work import UnitOfWork


def recurring_total(terms: Terms) -> Money:
    """One whole period of the lines, before any coupon."""
    lines = pricing.price_items(terms, None, Fraction(1))
    return Money(minor=sum(line.total for line in lines), currency=terms.currency)


def repriced(terms: Terms, change: PriceChange) -> Terms:
    prices = zip(terms.lines, change.unit_prices, strict=True)
    return terms.but(lines=[line.model_copy(update={"unit_price": to}) for line, to in prices])


def next_terms(subscription: Subscription) -> Terms:
    """The terms on which the next cycle will open."""
    terms = subscription.next_terms or subscription.terms
    change = price_change_under(subscription, terms)
    if change and change.from_at <= subscription.next_due_at:
        return repriced(terms, change)
    return terms


def price_change_under(subscription: Subscription, terms: Terms) -> PriceChange | None:
    """An announced price outlives a change of quantity, which would otherwise be a way out."""
    old = subscription.terms
    is_same_offer = (terms.plan, unit_prices(terms)) == (old.plan, unit_prices(old))
    return subscription.price_change if is_same_offer and terms.keeps_the_calendar_of(old) else None


def unit_prices(terms: Terms) -> tuple[Decimal, ...]:
    return tuple(line.unit_price for line in terms.lines)


def next_period_end(subscription: Subscription) -> datetime:
    terms, zone = next_terms(subscription), subscription.timezone
    if terms.keeps_the_calendar_of(subscription.terms):
        return subscription.due_at(subscription.next_cycle + 1)
    return terms.first_period_end(subscription.next_due_at, zone)


def take_up(work: UnitOfWork) -> None:
    """As a cycle opens. What it replaces is kept, in case the cycle was early and is put back."""
    subscription = work.subscription
    subscription.terms_before = None
    terms, before = next_terms(subscription), subscription.terms
    if terms is before:
        return
    subscription.terms_before = TermsBefore(
        terms=before,
        next_terms=subscription.next_terms,
        price_change=subscription.price_change,
        anchor=subscription.anchor,
    )
    due_at = subscription.next_due_at
    switch_to(work, terms, due_at)
    if not terms.keeps_the_calendar_of(before):
        subscription.start_period(due_at, subscription.next_cycle)


def switch_to(work: UnitOfWork, terms: Terms, since: datetime) -> None:
    subscription = work.subscription
    previous = subscription.terms
    subscription.price_change = price_change_under(subscription, terms)
    subscription.terms, subscription.next_terms = terms, None
    if terms.allowance != previous.allowance and subscription.covered_through:
        plan_grants.switch_from(subscription, previous, since)
    work.note(Kind.CHANGED, f"Now {spoken(terms)}", plan=terms.plan, previous_plan=previous.plan)


def spoken(terms: Terms) -> str:
    on_plan = f" on plan {terms.plan}" if terms.plan else ""
    return f"{recurring_total(terms)} every {terms.interval}{on_plan}"


def reprice(work: UnitOfWork, command: Reprice) -> None:
    """A rise first applies to a renewal that comes the full notice after the customer is told."""
    subscription, terms = work.subscription, work.subscription.terms
    if command.plan not in (None, terms.plan):
        raise Refused("wrong_plan", f"The subscription is no longer on plan {command.plan}")
    if len(command.unit_prices) != len(terms.lines):
        raise InvalidInput(f"unit_prices: give one for each of the {len(terms.lines)} lines")
    announced = subscription.price_change
    if announced and announced.unit_prices == command.unit_prices:
        return
    if command.unit_prices == unit_prices(terms):
        if announced:
            subscription.price_change = None
            work.note(Kind.UPDATED, "The announced price change is withdrawn")
        return

    change = PriceChange(unit_prices=command.unit_prices, from_at=work.now)
    total, previous = recurring_total(repriced(terms, change)), recurring_total(terms)
    rises = total.minor > previous.minor
    if rises:
        from_at = subscription.days_after(work.now, work.policy.price_notice_days)
        change = PriceChange(unit_prices=command.unit_prices, from_at=from_at)
    subscription.price_change = change
    work.note(
        Kind.PRICE_SCHEDULED if rises else Kind.UPDATED,
        f"The price goes from {previous} to {total} for renewals from "
        + subscription.spoken(change.from_at),
        total=total.major,
        previous_total=previous.major,
        from_at=change.from_at,
    )
