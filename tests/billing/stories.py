"""What the stories of features that meet have in common."""

from duely.billing.answers import NotSent, Pending
from duely.billing.events import Reversed
from tests.support.rules import declined

SOFT, HARD, CONFIG = declined("soft"), declined("hard"), declined("config")
BOUNCE = SOFT.decline
DEBIT, VOIDED = Pending(gateway_id="debit", rail="sepa"), NotSent(reason="voided")
MANUAL = {"gateway": "manual"}
AFTER_A_TRIAL = {"start_at": "2027-02-28T09:00:00Z", "trial_days": 1}
"""Cycle 1 falls due on 1 March and, not being charged at signup, has the usual dunning."""


def priced(amount):
    return [{"name": "Membership", "unit_price": amount}]


def last_ticket(scenario, cycle=-1):
    cycle = scenario.subscription.cycles[cycle]
    return cycle.ticket(cycle.attempts[-1])


def bounce(scenario, cycle=-1, why=SOFT):
    return scenario.happen(Reversed(ticket=last_ticket(scenario, cycle), bounce=why.decline))


def dispute(scenario, cycle=-1):
    return scenario.happen(Reversed(ticket=last_ticket(scenario, cycle), bounce=None))
