"""A total that was fixed under one gateway and is too small for the next."""

from tests.billing.stories import MANUAL, SOFT, priced
from tests.support.rules import Scenario
from tests.support.signups import card

HOLD = {"manual_overdue": "hold"}


def test_an_unpaid_manual_order_is_carried_and_stays_as_it_was_placed():
    scenario = Scenario(payment_method=MANUAL, lines=priced("0.30"), policy=HOLD).until(
        "2027-03-20"
    )
    scenario.command("set_method", payment_method=card())
    assert (scenario.status, scenario.charges) == ("active", [])
    assert scenario.subscription.cycles[0].bill == scenario.orders[0].bill
    assert scenario.until("2027-04-20").amounts_paid == [60]


def test_a_hold_ends_once_each_of_its_small_orders_is_carried():
    scenario = Scenario(payment_method=MANUAL, lines=priced("0.30"), interval="1 week", policy=HOLD)
    scenario.until("2027-03-25").command("set_method", payment_method=card())
    assert (scenario.status, scenario.charges, scenario.subscription.balance) == ("active", [], -60)


def test_a_cycle_declined_at_another_gateway_is_carried():
    scenario = Scenario(SOFT, payment_method=card() | {"gateway": "adyen"}, lines=priced("0.30"))
    scenario.command("set_method", payment_method=card("pm_2")).until("2027-04-01")
    assert [order.bill.total.minor for order in scenario.orders] == [0, 60]
    assert scenario.amounts_paid == [60]
