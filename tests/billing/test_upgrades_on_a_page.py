"""An upgrade that the customer pays on the gateway's page, so that their bank can ask them."""

import pytest

from duely.billing import events
from duely.billing.answers import NotSent, Paid
from duely.billing.orders.cycle import Ticket
from tests.support.rules import Scenario

UPGRADE = Ticket(cycle=1, change=1, attempt=1)


def on_the_page(day="2027-03-02"):
    return Scenario().until(day).command("change", quantity=2, on_page=True)


def page_ends(scenario, answer):
    return scenario.happen(events.Answered(ticket=UPGRADE, answer=answer))


def quantity(scenario):
    return scenario.subscription.terms.lines[0].quantity


def test_it_applies_only_once_it_is_paid():
    scenario = on_the_page()
    assert (quantity(scenario), scenario.amounts_paid) == (1, [2000])

    page_ends(scenario, Paid(gateway_id="pay_2")).until("2027-04-01")

    assert [order.bill.total.minor for order in scenario.orders] == [2000, 1936, 4000]


def test_a_page_that_is_left_changes_and_charges_nothing():
    scenario = page_ends(on_the_page(), NotSent(reason="it expired")).until("2027-04-01")

    assert (quantity(scenario), scenario.amounts_paid) == (1, [2000, 2000])


@pytest.mark.parametrize(
    "overtake",
    [
        lambda scenario: scenario.until("2027-04-01"),
        lambda scenario: scenario.command("pause"),
        lambda scenario: scenario.command("change", interval="1 year", when="period_end"),
    ],
)
def test_whatever_overtakes_it_closes_its_page(overtake):
    scenario = overtake(on_the_page("2027-03-31"))

    change = scenario.subscription.known_cycle(UPGRADE)
    assert (change.status, change.attempts[0].withdrawn) == ("void", True)

    page_ends(scenario, Paid(gateway_id="pay_2"))
    assert (quantity(scenario), scenario.alerts[-1]) == (1, "double_charge")
