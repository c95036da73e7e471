"""Cycles that an outage passed over, and what staff then do with them."""

from tests.billing.stories import CONFIG, MANUAL, SOFT, VOIDED, priced
from tests.support.rules import PAID, Tale


def test_a_missed_first_cycle_repeats_neither_the_signup_fee_nor_the_coupon():
    fee, coupon = {"name": "Fee", "unit_price": "50"}, {"code": "HALF", "percent_off": "50"}
    tale = Tale(trial_days=1, signup_fee=fee, coupon=coupon).after_outage_until("2027-04-10")
    assert tale.command("bill_missed", cycle=1).amounts_paid == [6000, 2000]


def test_a_missed_last_cycle_can_be_billed_after_the_expiry():
    tale = Tale(max_cycles=2).after_outage_until("2027-06-10")
    assert (tale.status, tale.cycle_statuses) == ("expired", ["paid", "missed"])
    assert tale.command("bill_missed", cycle=2).cycle_statuses == ["paid", "paid"]


def test_an_outage_does_not_miss_a_year_that_a_weekly_plan_was_changing_to():
    tale = Tale(interval="1 week").command("change", interval="1 year", when="period_end")
    assert tale.after_outage_until("2027-03-20").cycle_statuses == ["paid", "paid"]


def test_a_missed_manual_cycle_billed_after_the_expiry_gets_its_order():
    tale = Tale(payment_method=MANUAL, max_cycles=2).after_outage_until("2027-06-10")
    assert tale.command("bill_missed", cycle=2).cycle_statuses == ["manual", "manual"]


def test_a_missed_cycle_billed_after_the_expiry_is_sent_again_if_no_money_moved():
    tale = Tale(PAID, VOIDED, max_cycles=2).after_outage_until("2027-06-10")
    assert tale.command("bill_missed", cycle=2).cycle_statuses == ["paid", "paid"]


def test_a_missed_cycle_whose_charge_is_called_off_is_missed_again():
    tale = Tale(PAID, PAID, None).after_outage_until("2027-05-10").command("bill_missed", cycle=2)
    tale.command("cancel").answer(VOIDED)
    assert (tale.cycle_statuses, tale.alerts) == (["paid", "missed", "paid"], ["missed_cycle"] * 2)


def test_a_missed_cycle_declined_after_the_expiry_is_missed_again():
    tale = Tale(PAID, SOFT, max_cycles=2).after_outage_until("2027-06-10")
    tale.command("bill_missed", cycle=2)
    assert (tale.cycle_statuses, tale.alerts) == (["paid", "missed"], ["missed_cycle"] * 2)


def test_a_missed_cycle_declined_while_cancelling_leaves_the_paid_period_running():
    tale = Tale(PAID, PAID, SOFT).after_outage_until("2027-05-10").command("cancel")
    tale.command("bill_missed", cycle=2)
    assert (tale.status, tale.next_day) == ("active", "2027-06-01")
    assert tale.alerts == ["missed_cycle"] * 2


def test_a_missed_cycle_under_the_gateways_minimum_is_carried():
    tale = Tale(lines=priced("0.30")).after_outage_until("2027-05-10")
    tale.command("bill_missed", cycle=2).until("2027-06-01")
    assert tale.amounts_paid == [60, 60]


def test_a_missed_cycle_billed_at_the_full_price_uses_up_no_discount():
    tale = Tale(coupon={"code": "HALF", "percent_off": "50", "renewals": 2})
    tale.after_outage_until("2027-05-10").command("bill_missed", cycle=2).until("2027-07-01")
    assert tale.amounts_paid == [1000, 1000, 2000, 1000, 2000]


def test_config_declines_move_a_first_cycle_coupon_to_the_cycle_that_is_billed():
    lines = [priced("20")[0] | {"tax_rate": "10"}]
    tale = Tale(usual=CONFIG, lines=lines, coupon={"code": "HALF", "percent_off": "50"})
    tale.until("2027-04-10").usual = PAID
    assert tale.command("renew_now").command("bill_missed", cycle=1).amounts_paid == [1100, 2200]


def test_a_missed_cycle_keeps_a_coupon_that_discounts_every_cycle():
    tale = Tale(coupon={"code": "HALF", "percent_off": "50", "renewals": "all"})
    tale.after_outage_until("2027-05-10").command("bill_missed", cycle=2)
    assert tale.amounts_paid == [1000] * 3
