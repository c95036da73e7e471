"""Only paid money becomes balance, and it goes when its payment does."""

from tests.billing.stories import (
    DEBIT,
    SOFT,
    booked,
    bounce,
    dispute,
    end_dispute,
    line_totals,
    priced,
    report,
)
from tests.support.rules import Scenario


def downgraded(*answers, **signup):
    """To 5.00 on 2 March."""
    scenario = Scenario(*answers, **signup).until("2027-03-02")
    return scenario.command("change", lines=priced("5"), when="now")


def owed_and_balance(scenario):
    return scenario.subscription.owed, scenario.subscription.balance


def test_a_downgrade_to_5_on_2_march_leaves_14_51_which_pays_later_orders():
    scenario = downgraded()
    assert (line_totals(scenario.orders[1]), scenario.subscription.balance) == ([-1935, 484], 1451)
    scenario.until("2027-07-01")
    assert (scenario.days_charged, scenario.amounts_paid) == (["03-01", "07-01"], [2000, 549])


def test_april_costs_5_after_march_is_refunded_in_full():
    scenario = downgraded().command("refund", cycle=1)
    assert (owed_and_balance(scenario), booked(scenario, "revenue")) == ((0, 0), 0)
    assert scenario.until("2027-04-01").amounts_paid == [2000, 500]


def test_april_costs_5_after_march_bounces_and_is_waived():
    scenario = bounce(downgraded(), 0)
    assert owed_and_balance(scenario) == (549, 0)
    assert scenario.command("waive", cycle=1).until("2027-04-01").amounts_paid == [2000, 500]
    assert booked(scenario, "written_off") == 549


def test_a_retry_charges_what_is_owed_and_not_the_first_amount():
    assert bounce(downgraded(), 0).until("2027-04-01").amounts_paid == [2000, 549, 500]


def test_a_part_refund_comes_out_of_the_balance_first():
    scenario = downgraded().command("refund", cycle=1, amount="10")
    assert (scenario.subscription.balance, booked(scenario, "revenue")) == (451, -549)


def test_balance_that_was_spent_is_forgiven_by_a_refund():
    scenario = downgraded().until("2027-04-10").command("refund", cycle=1)
    assert (owed_and_balance(scenario), booked(scenario, "revenue")) == ((0, 0), 0)
    assert scenario.until("2027-05-01").amounts_paid == [2000, 500]


def test_balance_that_was_spent_is_owed_again_after_a_bounce():
    assert owed_and_balance(bounce(downgraded().until("2027-04-10"), 0)) == (1049, 0)


def test_a_pending_debit_gives_balance_until_it_fails():
    scenario = downgraded(DEBIT)
    assert scenario.subscription.balance == 1451
    assert owed_and_balance(report(scenario, SOFT, 0)) == (549, 0)


def test_a_dispute_takes_the_balance_once_it_is_lost_and_a_win_gives_it_back():
    scenario = dispute(downgraded(), 0)
    assert owed_and_balance(scenario) == (2000, 1451)
    assert owed_and_balance(end_dispute(scenario, "lost", 0)) == (549, 0)
    assert owed_and_balance(end_dispute(scenario, "won", 0)) == (0, 1451)


def test_a_refund_that_fails_gives_the_balance_back():
    scenario = downgraded().command("refund", cycle=1)
    scenario.command("settle_refund", cycle=1, refund=1, outcome="failed")
    assert (owed_and_balance(scenario), booked(scenario, "revenue")) == ((0, 1451), -549)


def test_the_balance_pays_an_order_after_tax_and_is_not_one_of_its_lines():
    april = downgraded(lines=priced("20", tax_rate="20")).until("2027-04-01").orders[-1]
    assert (line_totals(april), april.bill.tax) == ([600], 100)
    assert (april.bill.from_balance, april.bill.total.minor) == (600, 0)


def test_a_balance_that_is_left_at_the_end_raises_an_alert_and_a_refund_returns_it():
    scenario = downgraded().command("cancel").until("2027-04-01")
    assert scenario.alerts == ["balance_left"]
    assert owed_and_balance(scenario.command("refund", cycle=1, amount="14.51")) == (0, 0)


def test_a_last_debt_under_the_gateways_minimum_is_written_off():
    scenario = Scenario(lines=priced("0.30")).command("cancel").until("2027-04-01")
    assert (owed_and_balance(scenario), scenario.alerts) == ((0, 0), [])
    assert booked(scenario, "written_off") == 30
