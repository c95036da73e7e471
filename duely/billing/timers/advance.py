"""Gives a test clock its target. `time_travel` takes it there."""

from duely.billing.commands import Advance
from duely.billing.effects import Kind
from duely.billing.errors import Refused
from duely.billing.unit_of_work import UnitOfWork


def set_off(work: UnitOfWork, command: Advance) -> None:
    subscription, clock = work.subscription, work.subscription.clock
    if not clock.is_test:
        raise Refused("no_test_clock", f"{subscription.id} was signed up without a test clock")
    target = command.target(clock.advancing_to or work.now, subscription.timezone)
    subscription.clock = clock.model_copy(update={"advancing_to": target})
    work.note(Kind.CLOCK_ADVANCED, f"Test clock set off for {subscription.spoken(target)}")
