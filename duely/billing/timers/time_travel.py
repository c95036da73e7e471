"""Test clocks. An advance stops at each due instant, so it runs the production rules in order."""

from datetime import datetime

from duely.billing.subscriptions import reminders
from duely.billing.timers.agenda import standing_of
from duely.billing.unit_of_work import UnitOfWork


def go_to_next_instant(work: UnitOfWork) -> None:
    """Called as a timer's event arrives, since the workflow did not wait for it."""
    if instant := _next_instant(work):
        _move_to(work, instant)


def arrive_if_nothing_is_due(work: UnitOfWork) -> None:
    subscription = work.subscription
    target = subscription.clock.advancing_to
    if target and not subscription.collection and not _next_instant(work):
        _move_to(work, target)
        subscription.clock = subscription.clock.model_copy(update={"advancing_to": None})


def _next_instant(work: UnitOfWork) -> datetime | None:
    target = work.subscription.clock.advancing_to
    if target is None or work.subscription.collection:
        return None
    wake_at = standing_of(work.subscription, work.policy).wake_at
    return wake_at if wake_at and wake_at <= max(target, work.now) else None


def _move_to(work: UnitOfWork, moment: datetime) -> None:
    while (reminder := reminders.next_reminder(work)) and reminder.at <= moment:
        work.move_clock_to(reminder.at)
        reminders.send_due(work)
    work.move_clock_to(moment)
