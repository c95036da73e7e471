"""Commands that move or pass over due dates: pause, resume, skip and reschedule."""

from datetime import datetime

from duely.billing import commands
from duely.billing.calendar import Anchor
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused
from duely.billing.orders import renewal
from duely.billing.subscriptions import ending
from duely.billing.subscriptions.status import OVERDUE, Move, Status
from duely.billing.subscriptions.subscription import Pause, Subscription
from duely.billing.unit_of_work import UnitOfWork

MAX_SKIPS_AHEAD = 1000


def start_on(subscription: Subscription, start_at: datetime) -> None:
    subscription.start_at = start_at
    if subscription.trial_days:
        subscription.trial_ends_at = subscription.days_after(start_at, subscription.trial_days)
    subscription.start_period(subscription.trial_ends_at or start_at, 1)


def start_no_earlier_than_now(work: UnitOfWork) -> None:
    """The time that a signup waited for its payment method is neither billed nor trial."""
    if work.subscription.status is Status.SCHEDULED and work.subscription.start_at < work.now:
        start_on(work.subscription, work.now)


def pause(work: UnitOfWork, command: commands.Pause) -> None:
    subscription, until = work.subscription, command.until
    if until and until <= work.now:
        raise InvalidInput(f"until: must be after {subscription.spoken(work.now)}")
    if subscription.custody.is_out:
        raise Refused("item_out", "A rental cannot be paused until the item is returned")
    text = f"Paused until {subscription.spoken(until)}" if until else "Paused until resumed"
    if subscription.status is not Status.PAUSED:
        work.move(Move.PAUSE, text, until=until)
    elif subscription.pause != Pause(until=until):
        work.note(Kind.UPDATED, text, until=until)
    subscription.pause = Pause(until=until)
    ending.withdraw_renewal(work)


def resume(work: UnitOfWork) -> None:
    subscription = work.subscription
    until = subscription.pause and subscription.pause.until
    resumed_at = min(until or work.now, work.now)
    if subscription.next_due_at < resumed_at:
        subscription.start_period(resumed_at, subscription.next_cycle)
    in_trial = subscription.trial_ends_at and subscription.trial_ends_at > work.now
    move = Move.RESUME_TRIAL if in_trial and not subscription.cycles_ordered else Move.RESUME
    work.move(move, "Resumed")
    subscription.pause = None
    renewal.renew_if_due(work, "schedule")


def skip(work: UnitOfWork, command: commands.Skip) -> None:
    subscription = work.subscription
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
        work.note(Kind.UPDATED, f"Cycle {number} will be billed after all")
    elif number not in subscription.skips:
        subscription.skips.add(number)
        work.note(Kind.UPDATED, f"Cycle {number} will be skipped")


def reschedule(work: UnitOfWork, command: commands.Reschedule) -> None:
    subscription = work.subscription
    number = subscription.next_cycle
    if subscription.status in OVERDUE or subscription.collection or subscription.method.is_missing:
        raise Refused("wrong_status", "Cannot reschedule while a payment is owed or under way")
    if command.cycle not in (None, number):
        raise Refused("wrong_cycle", f"Only the next cycle, {number}, can be rescheduled")
    earliest = max(work.now, subscription.covered_from or subscription.start_at)
    if command.to <= earliest:
        raise InvalidInput(f"to: must be after {subscription.spoken(earliest)}")
    subscription.anchor = Anchor(at=command.to, cycle=number)
    if number == 1 and subscription.trial_ends_at:
        subscription.trial_ends_at = command.to
    text = f"Cycle {number} now falls due on {subscription.spoken(command.to)}"
    work.note(Kind.UPDATED, text, due_at=command.to)
