"""Changing price, quantity or interval. `quote` is both the preview and what is charged."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction

from duely.billing.commands import CUSTOMER, Change
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused
from duely.billing.orders import pricing
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.orders.pricing import Bill, BillLine
from duely.billing.payments import attempts
from duely.billing.plans import phases
from duely.billing.plans.terms import Terms
from duely.billing.subscriptions.status import OVERDUE, Status
from duely.billing.subscriptions.subscription import Changing, Subscription
from duely.billing.unit_of_work import UnitOfWork

QUOTE_LIFE = timedelta(hours=1)


@dataclass(frozen=True)
class Quote:
    terms: Terms
    applies_now: bool
    at: datetime
    """When it applies, and so the instant from which it is prorated."""
    bill: Bill | None = None
    period_end: datetime | None = None


def quote(work: UnitOfWork, command: Change) -> Quote:
    subscription, old = work.subscription, work.subscription.terms
    attempts.require_no_collection(work)
    attempts.require_no_first_payment_under_way(work)
    if subscription.status in OVERDUE or subscription.cancelling:
        raise Refused("wrong_status", "Cannot change while a payment is overdue or it is ending")
    new = _new_terms(work, command)
    work.context.check_chargeable(subscription.method, phases.recurring_total(new))
    if new == old or subscription.covered_through is None:
        return Quote(new, applies_now=True, at=work.now)

    is_upgrade = phases.recurring_total(new).minor >= phases.recurring_total(old).minor
    wanted_now = command.when == "now" or (command.when is None and is_upgrade)
    obstacle = _obstacle_to_prorating(work)
    if obstacle and command.when == "now":
        raise Refused("cannot_prorate", f"Cannot change now, because {obstacle}")
    if obstacle or not wanted_now or _changes_goods(old, new):
        if not subscription.has_next_cycle:
            raise Refused("no_cycle_left", "There is no later cycle for the change to apply to")
        return Quote(new, applies_now=False, at=subscription.next_due_at)
    return _prorated(work, new, _proration_instant(work, command))


def change(work: UnitOfWork, command: Change) -> None:
    subscription = work.subscription
    offer = quote(work, command)
    if offer.terms == subscription.terms:
        if subscription.next_terms:
            subscription.next_terms = None
            work.note(Kind.UPDATED, "The scheduled change is withdrawn")
    elif not offer.applies_now:
        if offer.terms != subscription.next_terms:
            subscription.next_terms = offer.terms
            text = f"From {subscription.spoken(offer.at)}: {phases.spoken(offer.terms)}"
            work.note(Kind.CHANGE_SCHEDULED, text, plan=offer.terms.plan, from_at=offer.at)
    elif offer.bill and offer.period_end:
        if offer.bill.total.minor:
            attempts.require_usable_method(work)
        attempts.collect(work, _open(work, offer, offer.bill, offer.period_end), "request")
    else:
        first_due_at = subscription.next_due_at
        phases.switch_to(work, offer.terms, first_due_at)
        subscription.start_period(first_due_at, subscription.next_cycle)


def _open(work: UnitOfWork, offer: Quote, bill: Bill, period_end: datetime) -> Cycle:
    """The terms stay as they are until this is covered."""
    subscription = work.subscription
    subscription.changes += 1
    subscription.changing = Changing(change=subscription.changes, terms=offer.terms)
    cycle = Cycle(
        number=subscription.next_cycle - 1,
        change=subscription.changes,
        status=CycleStatus.OPEN,
        due_at=work.now,
        period_start=offer.at,
        period_end=period_end,
        bill=bill,
    )
    text = f"{cycle.label} opened: {bill.total} to move to {phases.spoken(offer.terms)}"
    work.note(Kind.CYCLE_OPENED, text, cycle)
    return subscription.keep(cycle)


def _new_terms(work: UnitOfWork, command: Change) -> Terms:
    subscription, old = work.subscription, work.subscription.terms
    if command.actor == CUSTOMER:
        _require_on_offer(work, command)
    plan = command.plan or (None if command.lines else old.plan)
    quantity = command.quantity or (old.lines[0].quantity if old.plan else 1)
    keeps_interval = (command.interval or old.interval).simplest == old.interval.simplest
    if plan is None or (plan == old.plan and keeps_interval):
        # Staying on a plan keeps the price that was locked.
        lines = command.lines or old.lines
        if command.quantity:
            if len(lines) > 1:
                raise InvalidInput("quantity: there are several lines, so give them all")
            lines = (lines[0].model_copy(update={"quantity": command.quantity}),)
        new = old.but(lines=lines, interval=command.interval or old.interval)
        if plan is None and old.plan:
            new = new.but(plan=None, allowance=None, rental=None, renewal_price="locked")
    else:
        new = _on_plan(work, plan, quantity, command)
    holds = (new.rental.item, new.lines[0].quantity) if new.rental else None
    if holds != ((old.rental.item, old.rental.quantity) if old.rental else None):
        raise Refused("rental", "A rental keeps its item and quantity; sign up anew for others")
    if new.max_cycles and new.plan not in (None, old.plan):
        # The new plan's cycles count from the change.
        new = new.but(max_cycles=new.max_cycles + subscription.next_cycle - 1)
    return new


def _on_plan(work: UnitOfWork, plan: str, quantity: int, command: Change) -> Terms:
    subscription, old, catalogue = work.subscription, work.subscription.terms, work.catalogue
    if plan != old.plan and catalogue.plan(plan).retired:
        raise Refused("retired", f"Plan {plan} takes no new subscribers")
    offered = catalogue.terms(
        plan,
        currency=old.currency,
        group=subscription.customer.group,
        quantity=quantity,
        interval=command.interval,
    )
    kept = {name: getattr(old, name) for name in ("shipping", "coupon", "end_at")}
    if plan == old.plan:
        kept["max_cycles"] = old.max_cycles
    if subscription.cycles_ordered:
        kept["signup_fee"] = old.signup_fee
    return offered.taxed_at(subscription.own_tax_rate).but(**kept)


def _require_on_offer(work: UnitOfWork, command: Change) -> None:
    current = work.subscription.terms.plan
    offered = (current, *work.catalogue.plan(current).switch_to) if current else ()
    if command.lines or command.interval or command.when or command.plan not in offered:
        raise Refused("not_allowed", "Customers may only change to a plan that is on offer")


def _obstacle_to_prorating(work: UnitOfWork) -> str | None:
    subscription = work.subscription
    if subscription.status is not Status.ACTIVE:
        return f"the subscription is {subscription.status.words}"
    if subscription.covered_from and subscription.covered_from > work.now:
        return "a future period is already covered"
    if not subscription.covered_from or subscription.entitled_until <= work.now:
        return "no paid period is running"
    return None


def _changes_goods(old: Terms, new: Terms) -> bool:
    """What was shipped for this period cannot be prorated."""
    was, will_be = ([line for line in terms.lines if line.ships] for terms in (old, new))
    return was != will_be or (bool(was) and not new.keeps_the_calendar_of(old))


def _proration_instant(work: UnitOfWork, command: Change) -> datetime:
    subscription, at = work.subscription, command.prorate_at or work.now
    bounds = (work.now - QUOTE_LIFE, subscription.covered_from, subscription.changed_at)
    if not max(bound for bound in bounds if bound) <= at <= work.now:
        raise Refused("stale_preview", "The preview is out of date; ask for a new one")
    return at


def _prorated(work: UnitOfWork, new: Terms, at: datetime) -> Quote:
    subscription, old = work.subscription, work.subscription.terms
    covered_from, covered_through = subscription.covered_from or at, subscription.entitled_until
    # A renewal that was brought forward bills the rest of the period anyway.
    period_end = max(min(covered_through, subscription.next_due_at), at)
    share = subscription.share_of_period(old, covered_from, covered_through, since=at)
    share -= subscription.share_of_period(old, covered_from, covered_through, since=period_end)
    coupon = old.coupon_after(subscription.cycles_ordered - 1)
    unused = pricing.price_items(old, coupon, share * _share_kept(subscription))
    credits = [line.negated() for line in _services(old, unused)]

    if not new.keeps_the_calendar_of(old):
        period_end = new.first_period_end(at, subscription.timezone)
        share = subscription.share_of_period(new, at, period_end)
        coupon = new.coupon_after(subscription.cycles_ordered)
        if new.max_cycles and new.plan not in (None, old.plan):
            # The period that starts here is the first of them.
            new = new.but(max_cycles=new.max_cycles - 1)
    charges = _services(new, pricing.price_items(new, coupon, share))
    bill = pricing.with_balance(new.currency, credits + charges, subscription.carried, work.minimum)
    return Quote(new, applies_now=True, at=at, bill=bill, period_end=period_end)


def _share_kept(subscription: Subscription) -> Fraction:
    """Time that was waived or refunded earns no credit."""
    billed = kept = 0
    for cycle in subscription.cycles:
        if cycle.number == subscription.next_cycle - 1 and (cycle.ordered or not cycle.change):
            total = cycle.bill.total.minor
            refunded = sum(refund.amount for refund in cycle.refunds if refund.stands)
            from_balance = max(-cycle.bill.carried, 0)
            billed += total + from_balance
            kept += from_balance
            if cycle.status is not CycleStatus.WAIVED:
                kept += min(max(total * max(cycle.payments, 1) - refunded, 0), total)
    return Fraction(kept, billed) if billed else Fraction(1)


def _services(terms: Terms, priced: list[BillLine]) -> list[BillLine]:
    return [item for line, item in zip(terms.lines, priced, strict=True) if not line.ships]
