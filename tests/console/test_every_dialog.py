"""In each state, every dialog's words are read back and held to what the rules then do."""

import re
from copy import deepcopy
from datetime import timedelta

import pytest

from duely import real_time
from duely.billing.answers import Pending
from duely.billing.timers.clock import Clock
from duely.operations.safeguards import charging
from duely.operations.subscriptions.projection import Projection
from duely.web.console.offers import Offers
from duely.web.console.promises import Promises
from duely.web.console.rendering import day, money
from tests.billing.stories import HARD, SOFT, dispute, priced
from tests.support.rules import PAID, Scenario, at_renewal

COUPON = {"code": "TEN", "percent_off": "10", "renewals": 1}
STATES = {
    "trial": lambda: Scenario(trial_days=14),
    "paused": lambda: Scenario().command("pause").until("2027-04-20"),
    "paused until": lambda: Scenario().command("pause", until="2027-04-15T09:00:00Z"),
    "skip ahead": lambda: Scenario().command("skip"),
    "past due": lambda: at_renewal(SOFT).until("2027-03-01"),
    "barred card": lambda: at_renewal(HARD).until("2027-03-01"),
    "hold": lambda: at_renewal(usual=SOFT).until("2027-04-20"),
    "dispute": lambda: dispute(Scenario()),
    "pending": lambda: at_renewal(Pending(gateway_id="debit_1")).until("2027-03-01"),
    "in flight": lambda: at_renewal(None).until("2027-03-01"),
    "manual": lambda: Scenario(payment_method={"gateway": "manual"}).until("2027-04-20"),
    "cancelling": lambda: Scenario().command("cancel"),
    "balance": lambda: Scenario().command("change", lines=priced("5.00"), when="now"),
    "coupon": lambda: Scenario(coupon=COUPON),
    "announced price": lambda: Scenario().command("reprice", unit_prices=["25.00"]),
    "scheduled change": lambda: Scenario().command("change", lines=priced("5.00")),
    "missed": lambda: Scenario().after_outage_until("2027-05-10"),
    "last cycle": lambda: Scenario(max_cycles=2),
    "ended": lambda: at_renewal(SOFT).until("2027-03-01").command("cancel"),
}


def dialogs(story, services, status):
    clock = Clock(offset=story.now - real_time.now())
    subscription = story.subscription.model_copy(update={"clock": clock})
    promises = Promises(Projection(services, subscription, "staff:sam"), status)
    offers = Offers(promises, [], subscription.cycles)
    of_cycles = [button for cycle in subscription.cycles for button in offers.of_cycle(cycle)]
    return [button for button in (*offers.main(), *of_cycles) if button.follows]


@pytest.mark.parametrize("state", STATES)
async def test_what_is_said_is_what_happens(stack, state):
    start = STATES[state]()
    offered = dialogs(start, stack.services, await charging.status(stack.services))
    assert offered
    for button in offered:
        story, said = deepcopy(start), " ".join(button.follows)
        story.usual, now, seen = PAID, story.now, len(story.charges)
        story.happen(button.command)
        if "is under way" in said:
            story.answer(PAID)
        elif story.subscription.collection:
            assert "called off, unless it has got through" in said
            continue
        story.until(now + timedelta(days=100))

        taken = [(at, money(amount, "EUR")) for at, amount, _ in story.charges[seen:]]
        at_once = re.findall(r"(€[\d.]+) for [\w ]+ is (?:charged at once|under way)", said)
        assert [amount for at, amount in taken if at == now] == at_once, button.label
        later = [(amount, day(at)) for at, amount in taken if at > now][:1]
        promised = re.findall(r"next payment is (€[\d.]+) on (\d+ \w+ \d+)", said)
        if state != "manual" and not (promised and promised[0][0] == "€0.00"):
            assert later == promised, button.label
        ended_at = story.subscription.ended_at
        ends = [on or day(now) for on in re.findall(r"ends (?:at once|on (\d+ \w+ \d+))", said)]
        if state != "ended":
            assert ends == ([day(ended_at)] if ended_at else []), button.label
