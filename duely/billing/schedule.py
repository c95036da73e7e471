"""Commands that move or pass over due dates: pause, resume, skip and reschedule."""

from datetime import datetime

from duely.billing import commands, ending, renewal
from duely.billing.calendar import Anchor
from duely.billing.draft import Draft
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused
from duely.billing.status import OVERDUE, Move, Status
from duely.billing.subscription import Pause, Subscription

MAX_SKIPS_AHEAD = 1000


def start_on(subscription: Subscription, start_at: datetime) -> None:
    subscription.start_at = start_at
    if subscription.trial_days:
        subscription.trial_ends_at = subscription.days_after(start_at, subscription.trial_days)
    subscription.start_period(subscription.trial_ends_at or start_at, 1)


def start_no_earlier_than_now(draft: Draft) -> None:
    """The time that a signup waited for its payment method is neither billed nor trial."""
    if draft.subscription.status is Status.SCHEDULED and draft.subscription.start_at < draft.now:
        start_on(draft.subscription, draft.now)


def pause(draft: Draft, command: commands.Pause) -> None:
    subscription, until = draft.subscription, command.until
    if until and until <= draft.now:
        raise InvalidInput(f"until: must be after {subscription.spoken(draft.now)}")
    if subscription.custody.is_out:
        raise Refused("item_out", "A rental cannot be paused until the item is returned")
    text = f"Paused until {subscription.spoken(until)}" if until else "Paused until resumed"
    if subscription.status is not Status.PAUSED:
        draft.move(Move.PAUSE, text, until=until)
    elif subscription.pause != Pause(until=until):
        draft.note(Kind.UPDATED, text, until=until)
    subscription.pause = Pause(until=until)
    ending.withdraw_renewal(draft)


def resume(draft: Draft) -> None:
    subscription = draft.subscription
    until = subscription.pause and subscription.pause.until
    resumed_at = min(until or draft.now, draft.now)
    if subscription.next_due_at < resumed_at:
        subscription.start_period(resumed_at, subscription.next_cycle)
    in_trial = subscription.trial_ends_at and subscription.trial_ends_at > draft.now
    move = Move.RESUME_TRIAL if in_trial and not subscription.cycles_ordered else Move.RESUME
    draft.move(move, "Resumed")
    subscription.pause = None
    renewal.renew_if_due(draft, "schedule")


def skip(draft: Draft, command: commands.Skip) -> None:
    subscription = draft.subscription
    if subscription.custody.is_out and not command.undo:
        raise Refused("item_out", "A rental's cycle cannot be skipped until the item is returned")
    first = subscription.next_cycle
    number = command.cycle or (min(subscription.skips, default=first) if command.undo else first)
    if number < first:
        raise Refused("wrong_cycle", f"Cycle {number} has already opened or passed")
    last = subscription.terms.max_cycles
    if number > first + MAX_SKIPS_AHEAD or (last is not None and number > last):
        raise Refused("wrong_cycle", f"Cycle {number} is past the end, or too far ahead")
    if command.undo:
        if number not in subscription.skips:
            raise Refused("wrong_cycle", f"Cycle {number} is not to be skipped")
        subscription.skips.remove(number)
        draft.note(Kind.UPDATED, f"Cycle {number} will be billed after all")
    elif number not in subscription.skips:
        subscription.skips.add(number)
        draft.note(Kind.UPDATED, f"Cycle {number} will be skipped")


def reschedule(draft: Draft, command: commands.Reschedule) -> None:
    subscription = draft.subscription
    number = subscription.next_cycle
    if subscription.status in OVERDUE or subscription.collection or subscription.method.is_missing:
        raise Refused("wrong_status", "Cannot reschedule while a payment is owed or under way")
    if command.cycle not in (None, number):
        raise Refused("wrong_cycle", f"Only the next cycle, {number}, can be rescheduled")
    earliest = max(draft.now, subscription.covered_from or subscription.start_at)
    if command.to <= earliest:
        raise InvalidInput(f"to: must be after {subscription.spoken(earliest)}")
    subscription.anchor = Anchor(at=command.to, cycle=number)
    if number == 1 and subscription.trial_ends_at:
        subscription.trial_ends_at = command.to
    text = f"Cycle {number} now falls due on {subscription.spoken(command.to)}"
    draft.note(Kind.UPDATED, text, due_at=command.to)
