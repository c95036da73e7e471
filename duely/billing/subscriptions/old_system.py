"""A renewal that the old system makes after the cut-over takes the place of one of Duely's."""

from duely.billing.effects import AlertKind, RaiseAlert
from duely.billing.orders import opening, settlement
from duely.billing.orders.cycle import Cycle
from duely.billing.subscriptions import ending, recovery
from duely.billing.unit_of_work import UnitOfWork


def billed(work: UnitOfWork, bill: str) -> None:
    """The cycle is waived, not paid: the money and the order are in the old system's books."""
    subscription = work.subscription
    outcome = "Duely has no cycle to waive for it, so refund it there."
    if cycle := _cycle_to_waive(work):
        if subscription.collection:
            ending.withdraw_attempt(work, subscription.known_cycle(subscription.collection.ticket))
        settlement.forgive(work, cycle)
        outcome = f"Duely has waived {cycle.label} in its place."
    kind, message = AlertKind.OLD_SYSTEM, f"{subscription.id} was renewed by {bill}. {outcome}"
    work.effects.append(RaiseAlert(work.now, f"{kind}/{subscription.id}/{bill}", kind, message))


def _cycle_to_waive(work: UnitOfWork) -> Cycle | None:
    subscription = work.subscription
    owed = subscription.overdue_cycle
    if owed and owed.is_collectable and not owed.change:
        if not owed.ordered:
            recovery.move_to_now(work, owed)
        return owed
    if subscription.is_held_up or not subscription.has_next_cycle:
        return None
    cycle = subscription.renewal_under_way or opening.open_cycle(work)
    opening.begin(work, cycle)
    return cycle
