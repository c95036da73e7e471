"""Cycles that an outage passed over, and what staff then do with them."""

from tests.billing.stories import AFTER_A_TRIAL, CONFIG, MANUAL, SOFT, VOIDED, priced
from tests.support.rules import PAID, Scenario


def test_a_missed_first_cycle_repeats_neither_the_signup_fee_nor_the_coupon():
    fee, coupon = {"name": "Fee", "unit_price": "50"}, {"code": "HALF", "percent_off": "50"}
    scenario = Scenario(trial_days=1, signup_fee=fee, coupon=coupon).after_outage_until(
        "2027-04-10"
    )
    assert scenario.command("bill_missed", cycle=1).amounts_paid == [6000, 2000]


def test_a_missed_last_cycle_can_be_billed_after_the_expiry():
    scenario = Scenario(max_cycles=2).after_outage_until("2027-06-10")
    assert (scenario.status, scenario.cycle_statuses) == ("expired", ["paid", "missed"])
    assert scenario.command("bill_missed", cycle=2).cycle_statuses == ["paid", "paid"]


def test_an_outage_does_not_miss_a_year_that_a_weekly_plan_was_changing_to():
    scenario = Scenario(interval="1 week").command("change", interval="1 year", when="period_end")
    assert scenario.after_outage_until("2027-03-20").cycle_statuses == ["paid", "paid"]


def test_a_missed_manual_cycle_billed_after_the_expiry_gets_its_order():
    scenario = Scenario(payment_method=MANUAL, max_cycles=2).after_outage_until("2027-06-10")
    assert scenario.command("bill_missed", cycle=2).cycle_statuses == ["manual", "manual"]


def test_a_missed_cycle_billed_after_the_expiry_is_sent_again_if_no_money_moved():
    scenario = Scenario(PAID, VOIDED, max_cycles=2).after_outage_until("2027-06-10")
    assert scenario.command("bill_missed", cycle=2).cycle_statuses == ["paid", "paid"]


def test_a_missed_cycle_whose_charge_is_called_off_is_missed_again():
    scenario = (
        Scenario(PAID, PAID, None).after_outage_until("2027-05-10").command("bill_missed", cycle=2)
    )
    scenario.command("cancel").answer(VOIDED)
    assert (scenario.cycle_statuses, scenario.alerts) == (
        ["paid", "missed", "paid"],
        ["missed_cycle"] * 2,
    )


def test_a_missed_cycle_declined_after_the_expiry_is_missed_again():
    scenario = Scenario(PAID, SOFT, max_cycles=2).after_outage_until("2027-06-10")
    scenario.command("bill_missed", cycle=2)
    assert (scenario.cycle_statuses, scenario.alerts) == (["paid", "missed"], ["missed_cycle"] * 2)


def test_a_missed_cycle_declined_while_cancelling_leaves_the_paid_period_running():
    scenario = Scenario(PAID, PAID, SOFT).after_outage_until("2027-05-10").command("cancel")
    scenario.command("bill_missed", cycle=2)
    assert (scenario.status, scenario.next_day) == ("active", "2027-06-01")
    assert scenario.alerts == ["missed_cycle"] * 2


def test_a_missed_cycle_under_the_gateways_minimum_is_carried():
    scenario = Scenario(lines=priced("0.30")).after_outage_until("2027-05-10")
    scenario.command("bill_missed", cycle=2).until("2027-06-01")
    assert scenario.amounts_paid == [60, 60]


def test_a_missed_cycle_billed_at_the_full_price_uses_up_no_discount():
    scenario = Scenario(coupon={"code": "HALF", "percent_off": "50", "renewals": 2})
    scenario.after_outage_until("2027-05-10").command("bill_missed", cycle=2).until("2027-07-01")
    assert scenario.amounts_paid == [1000, 1000, 2000, 1000, 2000]


def test_config_declines_move_a_first_cycle_coupon_to_the_cycle_that_is_billed():
    lines = [priced("20")[0] | {"tax_rate": "10"}]
    coupon = {"code": "HALF", "percent_off": "50"}
    scenario = Scenario(usual=CONFIG, lines=lines, coupon=coupon, **AFTER_A_TRIAL)
    scenario.until("2027-04-10").usual = PAID
    assert scenario.command("renew_now").command("bill_missed", cycle=1).amounts_paid == [
        1100,
        2200,
    ]


def test_a_missed_cycle_keeps_a_coupon_that_discounts_every_cycle():
    scenario = Scenario(coupon={"code": "HALF", "percent_off": "50", "renewals": "all"})
    scenario.after_outage_until("2027-05-10").command("bill_missed", cycle=2)
    assert scenario.amounts_paid == [1000] * 3
