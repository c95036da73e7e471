"""What the stories of features that meet have in common."""

from duely.billing.answers import NotSent, Pending
from duely.billing.commands import read_command
from duely.billing.events import Answered, DisputeEnded, Reversed
from duely.billing.plans.change_offer import try_change
from tests.support.rules import declined
from tests.support.signups import card

SOFT, HARD, CONFIG = declined("soft"), declined("hard"), declined("config")
BOUNCE = SOFT.decline
DEBIT, VOIDED = Pending(gateway_id="debit", rail="sepa"), NotSent(reason="voided")
MANUAL = {"gateway": "manual"}
BOX = [{"name": "Box", "unit_price": "18.00", "ships": True}]
AFTER_A_TRIAL = {"start_at": "2027-02-28T09:00:00Z", "trial_days": 1}
"""Cycle 1 falls due on 1 March and, not being charged at signup, has the usual dunning."""


def priced(amount, **fields):
    return [{"name": "Membership", "unit_price": amount, **fields}]


def last_ticket(scenario, cycle=-1):
    cycle = scenario.subscription.cycles[cycle]
    return cycle.ticket(cycle.attempts[-1])


def bounce(scenario, cycle=-1, why=SOFT):
    return scenario.happen(Reversed(ticket=last_ticket(scenario, cycle), bounce=why.decline))


def dispute(scenario, cycle=-1):
    return scenario.happen(Reversed(ticket=last_ticket(scenario, cycle), bounce=None))


def end_dispute(scenario, outcome, cycle=-1):
    return scenario.happen(DisputeEnded(ticket=last_ticket(scenario, cycle), outcome=outcome))


def report(scenario, answer, cycle=-1):
    """The gateway's later word on a cycle's last attempt."""
    return scenario.happen(Answered(ticket=last_ticket(scenario, cycle), answer=answer))


def new_card(scenario):
    return scenario.command("set_method", payment_method=card("pm_2"))


def preview_notes(scenario, **change):
    command = read_command({"type": "change", **change})
    return try_change(scenario.subscription, command, scenario.context, scenario.now).quote.notes


def period(of):
    return f"{of.period_start:%m-%d} to {of.period_end:%m-%d}"


def line_totals(cycle):
    return [line.total for line in cycle.bill.lines]


def booked(scenario, account, kind=None):
    """Debits less credits."""
    return sum(
        p.amount for p in scenario.journal if p.account == account and kind in (None, p.kind)
    )
