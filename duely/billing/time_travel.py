"""Test clocks. An advance stops at each due instant, so it runs the production rules in order."""

from datetime import datetime

from duely.billing import reminders
from duely.billing.agenda import standing_of
from duely.billing.commands import Advance
from duely.billing.draft import Draft
from duely.billing.effects import Kind
from duely.billing.errors import Refused


def advance(draft: Draft, command: Advance) -> None:
    subscription, clock = draft.subscription, draft.subscription.clock
    if not clock.is_test:
        raise Refused("no_test_clock", f"{subscription.id} was signed up without a test clock")
    target = command.target(clock.advancing_to or draft.now, subscription.timezone)
    subscription.clock = clock.model_copy(update={"advancing_to": target})
    draft.note(Kind.CLOCK_ADVANCED, f"Test clock set off for {subscription.spoken(target)}")


def go_to_next_instant(draft: Draft) -> None:
    """Called as a timer's event arrives, since the workflow did not wait for it."""
    if instant := _next_instant(draft):
        _move_to(draft, instant)


def arrive_if_nothing_is_due(draft: Draft) -> None:
    subscription = draft.subscription
    target = subscription.clock.advancing_to
    if target and not subscription.collection and not _next_instant(draft):
        _move_to(draft, target)
        subscription.clock = subscription.clock.model_copy(update={"advancing_to": None})


def _next_instant(draft: Draft) -> datetime | None:
    target = draft.subscription.clock.advancing_to
    if target is None or draft.subscription.collection:
        return None
    wake_at = standing_of(draft.subscription, draft.policy).wake_at
    return wake_at if wake_at and wake_at <= max(target, draft.now) else None


def _move_to(draft: Draft, moment: datetime) -> None:
    while (reminder := reminders.next_reminder(draft)) and reminder.at <= moment:
        _set(draft, reminder.at)
        reminders.send_due(draft)
    _set(draft, moment)


def _set(draft: Draft, moment: datetime) -> None:
    if moment > draft.now:
        offset = moment - draft.real_now
        draft.subscription.clock = draft.subscription.clock.model_copy(update={"offset": offset})
