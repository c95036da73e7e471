"""A hold ends, and the subscription must go on renewing on the day that everyone shares."""

from tests.billing.stories import AFTER_A_TRIAL, HARD, bounce, dispute
from tests.support.rules import PAID, Scenario
from tests.support.signups import card


def recovered_on_10_april():
    """April's 20.00 is paid nine days late, which earns a credit of 6.00."""
    scenario = Scenario(PAID, HARD, billing_day=1).until("2027-04-10")
    return scenario.command("set_method", payment_method=card("pm_2"))


def test_a_cycle_recovered_from_hold_twice_is_credited_once():
    scenario = dispute(recovered_on_10_april()).until("2027-04-16").command("mark_paid")
    assert scenario.until("2027-05-01").amounts_paid == [2000, 2000, 1400]


def test_a_recovered_cycle_that_bounces_and_is_paid_in_dunning_keeps_its_credit():
    scenario = bounce(recovered_on_10_april())
    assert (scenario.subscription.owed, scenario.subscription.balance) == (1400, 0)
    assert scenario.until("2027-05-01").amounts_paid[2:] == [1400, 2000]


def test_a_recovered_cycle_that_bounces_and_is_waived_earns_no_credit():
    scenario = bounce(recovered_on_10_april()).command("waive", cycle=2)
    assert scenario.until("2027-05-01").amounts_paid[-1] == 2000


def test_the_time_from_the_end_of_a_hold_to_the_billing_day_is_billed():
    scenario = dispute(Scenario(billing_day=1).until("2027-04-10"), 0).until("2027-06-16")
    scenario.command("mark_paid").until("2027-07-01")
    assert (scenario.amounts_paid[2:], scenario.days_charged[2:]) == (
        [1000, 2000],
        ["06-19", "07-01"],
    )


def test_a_short_first_period_recovered_from_hold_buys_as_many_days_from_then():
    within, after = (
        Scenario(HARD, billing_day=31, **AFTER_A_TRIAL)
        .until(day)
        .command("set_method", payment_method=card("pm_2"))
        for day in ("2027-03-16", "2027-04-15")
    )
    assert within.until("2027-03-31").amounts_paid == [1935, 2000 - 968]
    assert after.until("2027-04-30").amounts_paid == [1935, 1000 + 2000 - 1935]
