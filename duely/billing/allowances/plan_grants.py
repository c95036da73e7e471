"""A plan's allowance: credits for each period of it that begins in paid time."""

from datetime import datetime

from duely.billing import calendar
from duely.billing.calendar import Anchor, Interval
from duely.billing.effects import GrantCredits, Kind
from duely.billing.plans.terms import Terms
from duely.billing.subscriptions.subscription import Granting, Subscription
from duely.billing.unit_of_work import UnitOfWork


def next_grant_at(subscription: Subscription) -> datetime | None:
    granting, paid_through = subscription.granting, subscription.paid_through
    if subscription.has_ended or not (subscription.terms.allowance and granting and paid_through):
        return None
    at = _granted_until(subscription, granting)
    return at if at < paid_through else None


def grant_what_is_owed(work: UnitOfWork) -> None:
    subscription, allowance = work.subscription, work.subscription.terms.allowance
    while (at := next_grant_at(subscription)) and at <= work.now:
        if allowance is None or subscription.granting is None:
            return
        subscription.granting.periods += 1
        period = calendar.local(at, subscription.timezone).date().isoformat()
        # The key names no plan, so changing plans cannot earn one period twice.
        work.effects.append(GrantCredits(at, f"{subscription.id}/{period}", allowance.credits))
        text = f"{allowance.credits} credits granted for the {allowance.every} from {period}"
        work.note(Kind.CREDITS_GRANTED, text, credits=allowance.credits, period=period)


def count_from(subscription: Subscription, moment: datetime) -> None:
    """After a gap in paid time, or on new terms. Time already granted is never granted again."""
    if (allowance := subscription.terms.allowance) is None:
        return
    granting = subscription.granting
    until = _granted_until(subscription, granting) if granting else moment
    if granting is None or until < moment or granting.every != allowance.every:
        subscription.granting = Granting(since=max(until, moment), every=allowance.every)


def switch_from(subscription: Subscription, previous: Terms, moment: datetime) -> None:
    """A new allowance starts with its next whole period.

    Otherwise an upgrade in a cycle's last minute would buy a month of credits for nothing.
    """
    covered_from, covered_through = subscription.covered_from, subscription.covered_through
    is_mid_period = covered_from and covered_through and covered_from < moment < covered_through
    keeps_period = is_mid_period and subscription.terms.keeps_the_calendar_of(previous)
    count_from(subscription, covered_from if covered_from and keeps_period else moment)
    if previous.allowance is None and (granting := subscription.granting):
        while _granted_until(subscription, granting) < moment:
            granting.periods += 1


def _granted_until(subscription: Subscription, granting: Granting) -> datetime:
    anchor, period = Anchor(at=granting.since, cycle=0), Interval(count=1, unit=granting.every)
    return calendar.due_at(anchor, period, subscription.timezone, granting.periods)
