"""Where features meet: a pause and a charge, a late payment and a billing day, and so on."""

import pytest

from duely.billing.answers import NotSent, Pending
from duely.billing.errors import Refused
from duely.billing.events import Answered, Reversed
from tests.support.rules import PAID, Tale, declined
from tests.support.signups import card

SOFT, HARD, CONFIG = declined("soft"), declined("hard"), declined("config")
BOUNCE = SOFT.decline


def priced(amount):
    return [{"name": "Membership", "unit_price": amount}]


def last_ticket(tale, cycle=-1):
    cycle = tale.subscription.cycles[cycle]
    return cycle.ticket(cycle.attempts[-1])


def test_a_pause_calls_off_a_charge_that_has_not_gone_out():
    tale = Tale(PAID, None).until("2027-04-01").command("pause")
    assert tale.subscription.cycles[1].attempts[0].withdrawn

    tale.answer(NotSent(reason="called off")).until("2027-06-10").command("resume")

    assert (tale.amounts_paid, tale.next_day) == ([2000, 2000], "2027-07-10")


def test_config_declines_open_no_later_cycle_for_someone_who_has_paused():
    tale = Tale(None, usual=CONFIG).command("pause").answer(CONFIG).until("2027-06-10")
    assert tale.cycle_statuses == ["unpaid"]


def test_a_short_first_period_paid_late_does_not_buy_the_next_month():
    tale = Tale(SOFT, billing_day=2).until("2027-03-03")
    assert (tale.amounts_paid, tale.next_day) == ([71, 2000], "2027-04-02")


def test_time_on_hold_comes_back_as_credit_where_the_billing_day_is_shared():
    tale = Tale(PAID, HARD, billing_day=1).until("2027-05-31")
    tale.command("set_method", payment_method=card("pm_2")).until("2027-06-01")
    assert (tale.amounts_paid, tale.next_day) == ([2000, 2000, 65], "2027-07-01")


def test_a_missed_first_cycle_repeats_neither_the_signup_fee_nor_the_coupon():
    fee, coupon = {"name": "Fee", "unit_price": "50"}, {"code": "HALF", "percent_off": "50"}
    tale = Tale(trial_days=1, signup_fee=fee, coupon=coupon).after_outage_until("2027-04-10")
    assert tale.command("bill_missed", cycle=1).amounts_paid == [6000, 2000]


def test_a_missed_last_cycle_can_be_billed_after_the_expiry():
    tale = Tale(max_cycles=2).after_outage_until("2027-06-10")
    assert (tale.status, tale.cycle_statuses) == ("expired", ["paid", "missed"])
    assert tale.command("bill_missed", cycle=2).cycle_statuses == ["paid", "paid"]


def test_a_debit_that_bounces_after_the_end_raises_an_alert():
    tale = Tale().command("cancel", now=True)
    assert tale.happen(Reversed(ticket=last_ticket(tale), bounce=BOUNCE)).alerts == [
        "unpaid_after_end"
    ]


def test_a_page_payment_that_saved_no_method_enters_dunning_when_it_fails():
    tale = Tale(SOFT, usual=SOFT).command("open_page")
    tale.happen(Answered(ticket=last_ticket(tale), answer=Pending(gateway_id="p", rail="sepa")))
    tale.happen(Answered(ticket=last_ticket(tale), answer=SOFT))
    assert (tale.status, tale.cycle_statuses) == ("past_due", ["unpaid"])


def test_a_new_card_is_tried_though_the_page_that_it_closed_ends_declined():
    tale = Tale(HARD, SOFT).command("open_page").command("set_method", payment_method=card("pm_2"))
    assert (tale.status, tale.amounts_paid) == ("active", [2000])


def test_a_card_set_on_hold_during_another_charge_is_tried():
    tale = Tale(HARD, None).until("2027-03-10").command("set_method", payment_method=card("pm_2"))
    tale.command("set_method", payment_method=card("pm_3")).answer(SOFT)
    assert tale.status == "active"


def test_an_upgrade_on_a_barred_card_is_refused():
    tale = Tale(PAID, HARD).command("change", lines=priced("40"))
    with pytest.raises(Refused, match="declined for good"):
        tale.command("change", lines=priced("40"))


def test_an_old_cycle_recovered_after_a_change_to_yearly_does_not_move_the_year():
    tale = Tale(PAID, PAID, HARD).until("2027-03-10")
    tale.command("change", lines=priced("200"), interval="1 year")
    tale.happen(Reversed(ticket=last_ticket(tale, 0), bounce=BOUNCE)).until("2027-06-01")
    tale.command("set_method", payment_method=card("pm_2"))
    assert (tale.status, tale.next_day) == ("active", "2028-03-10")


def test_a_disputed_change_to_yearly_is_no_longer_paid_through_the_year():
    tale = Tale().until("2027-03-10").command("change", lines=priced("200"), interval="1 year")
    tale.happen(Reversed(ticket=last_ticket(tale), bounce=None))
    assert f"{tale.subscription.paid_through:%Y-%m-%d}" == "2027-03-10"


def test_an_outage_does_not_miss_a_year_that_a_weekly_plan_was_changing_to():
    tale = Tale(interval="1 week").command("change", interval="1 year", when="period_end")
    assert tale.after_outage_until("2027-03-20").cycle_statuses == ["paid", "paid"]


def test_an_upgrade_is_prorated_only_up_to_a_renewal_that_was_brought_forward():
    tale = Tale().command("reschedule", to="2027-03-05T09:00:00Z").until("2027-03-04")
    assert tale.command("change", lines=priced("51")).amounts_paid == [2000, 100]


def test_time_that_was_waived_or_refunded_earns_no_credit():
    waived = Tale(SOFT).command("waive", cycle=1)
    half_refunded = Tale().command("refund", cycle=1, amount="10")
    upgrades = [
        t.command("change", lines=priced("40")).amounts_paid[-1] for t in (waived, half_refunded)
    ]
    assert upgrades == [4000, 3000]
