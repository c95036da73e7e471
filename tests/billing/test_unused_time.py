"""Unused time is credited from what was billed, and never more than is left of it."""

import pytest

from tests.billing.stories import (
    BOX,
    MANUAL,
    booked,
    line_totals,
    period,
    priced,
)
from tests.support.rules import PAID, Scenario

FEE = {"name": "Fee", "unit_price": "80"}
YEARLY = {"lines": priced("1000"), "interval": "1 year"}
TO_MONTHLY = {"lines": priced("100"), "interval": "1 month", "when": "now"}


def test_1000_paid_with_no_tax_gives_1000_back_after_the_tax_is_set_to_20_percent():
    scenario = (
        Scenario(**YEARLY).command("update", tax_rates=["20"]).command("change", **TO_MONTHLY)
    )
    credit, month = scenario.orders[1].bill.lines
    assert (credit.total, credit.tax, month.total) == (-100000, 0, 12000)
    assert scenario.subscription.balance == 88000


def test_tax_that_was_paid_comes_back_after_the_rate_is_set_to_0():
    scenario = Scenario(lines=priced("1000", tax_rate="20"), interval="1 year")
    scenario.command("update", tax_rates=["0"]).command("change", **TO_MONTHLY)
    assert (line_totals(scenario.orders[1]), booked(scenario, "tax")) == ([-120000, 10000], 0)


def test_after_a_fee_of_80_is_refunded_by_its_line_an_upgrade_on_2_march_costs_19_36():
    scenario = Scenario(signup_fee=FEE).command("refund", cycle=1, line=2).until("2027-03-02")
    scenario.command("change", lines=priced("40"))
    assert (line_totals(scenario.orders[1]), scenario.amounts_paid[1]) == ([-1935, 3871], 1936)


def test_a_refund_that_names_no_line_leaves_each_line_its_share():
    scenario = Scenario(signup_fee=FEE).command("refund", cycle=1, amount="80").until("2027-03-02")
    assert line_totals(scenario.command("change", lines=priced("40")).orders[1]) == [-400, 3871]


def test_a_refund_that_failed_takes_nothing_off_the_credit():
    scenario = Scenario().command("refund", cycle=1)
    scenario.command("settle_refund", cycle=1, refund=1, outcome="failed")
    assert scenario.command("change", lines=priced("40")).amounts_paid == [2000, 2000]


def test_a_refund_made_during_an_upgrades_charge_is_not_also_credited():
    scenario = Scenario(PAID, None).command("change", lines=priced("40"))
    scenario.command("refund", cycle=1).answer(PAID)
    assert scenario.until("2027-04-01").amounts_paid == [2000, 2000, 6000]


def test_goods_shipping_and_the_fee_are_neither_credited_nor_billed_again():
    post = {"name": "Post", "unit_price": "5"}
    scenario = Scenario(lines=[*BOX, *priced("31")], shipping=post, signup_fee=FEE)
    scenario.until("2027-03-22").command("change", lines=[*BOX, *priced("62")])
    assert line_totals(scenario.orders[1]) == [-1000, 2000]


def test_each_credit_names_the_line_that_it_reverses():
    scenario = Scenario().until("2027-03-10").command("change", lines=priced("40"))
    scenario.until("2027-03-20").command("change", lines=priced("80"))
    credits = [line for order in scenario.orders for line in order.bill.lines if line.reverses]
    assert [(line.reverses, period(line)) for line in credits] == [
        ((1, 0, 1), "03-10 to 04-01"),
        ((1, 1, 2), "03-20 to 04-01"),
    ]


@pytest.mark.parametrize("is_waived", [False, True])
def test_an_unpaid_manual_1000_changed_to_100_a_month_gives_no_balance(is_waived):
    scenario = Scenario(payment_method=MANUAL, **YEARLY).command("change", **TO_MONTHLY)
    if is_waived:
        scenario.command("waive", cycle=1)
    assert scenario.subscription.balance == 0
    cycles = scenario.until("2027-05-01").subscription.cycles
    assert [cycle.owed for cycle in cycles] == [0, 10000, 10000, 10000]


def test_an_unpaid_manual_month_that_is_changed_stays_owed_for_the_time_that_was_used():
    scenario = Scenario(payment_method=MANUAL, lines=priced("31")).until("2027-03-11")
    scenario.command("change", lines=priced("62"))
    assert [cycle.owed for cycle in scenario.subscription.cycles] == [1000, 4200]
    assert booked(scenario.command("mark_paid", cycle=1), "outside") == 1000


def test_a_manual_year_that_was_paid_does_give_balance():
    scenario = Scenario(payment_method=MANUAL, **YEARLY).command("mark_paid")
    scenario.command("change", **TO_MONTHLY)
    assert (scenario.subscription.balance, scenario.subscription.owed) == (90000, 0)
