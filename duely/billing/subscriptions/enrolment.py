"""Turning a signup into a subscription."""

from datetime import datetime, timedelta

from duely.billing.calendar import Anchor
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput
from duely.billing.orders import renewal, settlement
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.subscriptions import schedule
from duely.billing.subscriptions.signup import Signup
from duely.billing.subscriptions.subscription import Clock, Subscription
from duely.billing.unit_of_work import Context, UnitOfWork

MAX_PERIODS_BACK = 100


def begin(signup: Signup, context: Context, real_now: datetime) -> UnitOfWork:
    """The new subscription, before anything has happened to it."""
    clock = Clock(is_test=signup.test_clock)
    if signup.test_clock and signup.start_at:
        clock = Clock(is_test=True, offset=signup.start_at - real_now)
    now = clock.reading(real_now)
    start_at = signup.start_at or now
    if signup.end_at and signup.end_at <= start_at:
        raise InvalidInput("end_at: must be after the start")
    locale = signup.locale or signup.customer.locale
    subscription = Subscription(
        id=signup.id,
        customer=signup.customer.model_copy(update={"locale": locale}),
        billing_address=signup.billing_address,
        shipping_address=signup.shipping_address,
        metadata=signup.metadata,
        terms=signup.terms(context.catalogue),
        timezone=signup.timezone,
        method=signup.payment_method,
        clock=clock,
        created_at=now,
        start_at=start_at,
        trial_days=signup.trial(context.catalogue),
        own_tax_rate=signup.tax_rate,
        anchor=Anchor(at=start_at, cycle=1),
    )
    schedule.start_on(subscription, start_at)
    work = UnitOfWork(subscription, context, real_now)
    context.check_chargeable(signup.payment_method, renewal.next_bill(work).total)
    return work


def enrol(signup: Signup, context: Context, real_now: datetime) -> UnitOfWork:
    work = begin(signup, context, real_now)
    subscription, terms = work.subscription, work.subscription.terms
    if (work.now - subscription.start_at) / timedelta(
        days=terms.interval.mean_days
    ) > MAX_PERIODS_BACK:
        raise InvalidInput(f"start_at: lies more than {MAX_PERIODS_BACK} periods in the past")

    work.note(Kind.CREATED, f"Signed up: billed every {terms.interval} in {terms.currency}")
    renewal.start_if_reached(work)
    if signup.first_cycle == "paid":
        record_checkout(work)
    renewal.renew_if_due(work, "signup")
    return work


def record_checkout(work: UnitOfWork) -> Cycle:
    cycle = renewal.open_cycle(work)
    # Checkout took the whole amount, however small, so none of it is carried.
    cycle.bill = cycle.bill.without("carried")
    cycle.paid_outside_at = work.now
    text = f"{cycle.label} was paid at checkout: {cycle.bill.total}"
    settlement.cover(work, cycle, CycleStatus.PAID, "signup", text)
    return cycle
