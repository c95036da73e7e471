"""Which period a late payment is for, and what is paid through meanwhile."""

import pytest

from duely.billing.events import Answered, Reversed
from tests.billing.stories import (
    BOUNCE,
    DEBIT,
    HARD,
    SOFT,
    booked,
    bounce,
    last_ticket,
    line_totals,
    new_card,
    period,
    priced,
    report,
)
from tests.support.catalogue import scenario as on_plan
from tests.support.rules import PAID, Scenario, moment


def test_march_bounces_and_a_card_on_20_april_pays_for_march_and_for_a_period_from_then():
    scenario = new_card(bounce(Scenario(), why=HARD).until("2027-04-20")).until("2027-04-20")
    assert (scenario.days_charged, scenario.next_day) == (["03-01", "04-20", "04-20"], "2027-05-20")
    assert scenario.amounts_paid == [2000] * 3


def test_order_cycle_and_receipt_name_one_period_after_a_recovery_on_20_april():
    scenario = new_card(bounce(Scenario(), why=HARD).until("2027-04-20")).until("2027-04-20")
    cycles, periods = scenario.subscription.cycles, ["03-01 to 04-01", "04-20 to 05-20"]
    assert [period(order) for order in scenario.orders] == periods
    assert [period(cycle) for cycle in cycles] == periods
    assert [period(cycle.bill.lines[0]) for cycle in cycles] == periods
    assert [receipt.cycle for receipt in scenario.entries("cycle.paid")] == [1, 1, 2]


def test_a_late_march_does_not_buy_a_month_of_the_200_plan_that_began_on_30_march():
    scenario = Scenario().until("2027-03-30").command("change", lines=priced("200"))
    new_card(bounce(scenario, 0, HARD).until("2027-04-10")).until("2027-04-10")
    assert scenario.amounts_paid == [2000, 1161, 2000, 20000]
    assert [period(order) for order in scenario.orders] == [
        "03-01 to 04-01",
        "03-30 to 04-01",
        "04-10 to 05-10",
    ]

    scenario.command("change", lines=priced("5"), when="now")

    assert (scenario.subscription.balance, booked(scenario, "gateway")) == (19500, 23161)


def test_april_is_declined_and_one_charge_on_20_may_pays_for_20_may_to_20_june():
    scenario = new_card(Scenario(PAID, HARD).until("2027-05-20")).until("2027-06-19")
    assert (scenario.amounts_paid, period(scenario.orders[1])) == ([2000] * 2, "05-20 to 06-20")


def test_a_renewal_paid_in_dunning_before_its_period_is_over_stays_where_it_is():
    scenario = Scenario(PAID, SOFT, SOFT).until("2027-04-05")
    assert (period(scenario.orders[1]), scenario.next_day) == ("04-01 to 05-01", "2027-05-01")


def test_of_a_bounced_march_and_a_declined_april_only_april_moves():
    scenario = bounce(Scenario(PAID, HARD).until("2027-04-02"), 0, HARD).until("2027-05-20")
    new_card(scenario).until("2027-06-19")
    assert [period(order) for order in scenario.orders] == ["03-01 to 04-01", "05-20 to 06-20"]
    assert (scenario.status, booked(scenario, "gateway")) == ("active", 4000)


def test_a_retry_that_is_pending_at_the_bank_has_to_be_confirmed_first():
    scenario = bounce(Scenario(PAID, DEBIT).until("2027-03-29")).until("2027-04-05")
    assert (scenario.status, len(scenario.orders)) == ("past_due", 1)
    report(scenario, PAID).until("2027-04-05")
    assert (scenario.status, period(scenario.orders[1])) == ("active", "04-05 to 05-05")


def test_a_rental_whose_april_bounced_and_is_paid_on_16_june_is_billed_half_a_month():
    story = new_card(bounce(on_plan("bike"), why=HARD).until("2027-06-16")).until("2027-07-01")
    assert story.amounts_paid == [9000, 9000, 4500, 9000]
    assert period(story.orders[1]) == "06-16 to 07-01"


def test_a_rental_whose_may_was_declined_and_is_paid_on_16_june_pays_for_all_of_june():
    story = new_card(on_plan("bike", PAID, HARD).until("2027-06-16")).until("2027-07-01")
    assert (story.amounts_paid, period(story.orders[1])) == ([9000] * 3, "06-01 to 07-01")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_nothing_is_paid_through_when_march_and_an_early_april_both_bounce(order):
    scenario = Scenario().until("2027-03-10").command("renew_now")
    assert scenario.subscription.paid_through == moment("2027-05-01")
    for cycle in order:
        bounce(scenario, cycle)
    assert (scenario.subscription.paid_through, scenario.subscription.owed) == (None, 4000)


def test_paid_through_falls_back_when_a_payment_bounces_while_another_is_pending():
    scenario = Scenario(PAID, SOFT, DEBIT).until("2027-04-01")
    first = last_ticket(scenario)
    scenario.until("2027-04-02").happen(Answered(ticket=first, answer=PAID))
    assert scenario.subscription.paid_through == moment("2027-05-01")

    scenario.happen(Reversed(ticket=first, bounce=BOUNCE))

    assert scenario.subscription.paid_through == moment("2027-04-01")
    assert report(scenario, PAID).subscription.paid_through == moment("2027-05-01")


def test_a_declined_early_renewal_that_is_reported_paid_begins_the_scheduled_year():
    scenario = Scenario(PAID, SOFT).until("2027-03-20")
    scenario.command("change", lines=priced("200"), interval="1 year", when="period_end")

    report(scenario.command("renew_now"), PAID)

    assert scenario.subscription.paid_through == moment("2028-04-01")
    assert (scenario.next_day, scenario.subscription.next_terms) == ("2028-04-01", None)
    assert (line_totals(scenario.orders[1]), scenario.subscription.balance) == ([20000], 0)


def test_a_renewal_reported_paid_after_its_terms_changed_leaves_the_difference_to_the_balance():
    scenario = Scenario(PAID, SOFT).until("2027-03-20").command("renew_now")
    scenario.command("change", lines=priced("200"), interval="1 year", when="period_end")
    assert report(scenario, PAID).subscription.balance == -18000
    assert scenario.until("2028-04-01").amounts_paid == [2000, 38000]
