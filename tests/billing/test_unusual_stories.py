"""Where features meet: a pause and a charge, a late payment and a billing day, and so on."""

import pytest

from duely.billing.answers import NotSent, Paid, Pending
from duely.billing.errors import Refused
from duely.billing.events import Answered, InDoubt, Reversed
from duely.billing.safeguards import ROUNDS_LOST
from tests.support.rules import PAID, Tale, declined
from tests.support.signups import card

SOFT, HARD, CONFIG = declined("soft"), declined("hard"), declined("config")
BOUNCE = SOFT.decline
DEBIT, VOIDED = Pending(gateway_id="debit", rail="sepa"), NotSent(reason="voided")
MANUAL = {"gateway": "manual"}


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


def test_a_debit_that_ends_a_hold_buys_a_period_from_then_and_is_not_followed_by_another():
    tale = Tale(DEBIT, payment_method=MANUAL, policy={"manual_overdue": "hold"}).until("2027-06-10")
    tale.command("set_method", payment_method=card()).until("2027-06-11")
    assert (tale.cycle_statuses, tale.next_day) == (["pending"], "2027-07-10")


def test_a_waived_signup_fee_is_not_billed_with_the_next_cycle():
    tale = Tale(SOFT, signup_fee={"name": "Fee", "unit_price": "50"}).command("waive", cycle=1)
    assert tale.until("2027-04-01").amounts_paid == [2000]


@pytest.mark.parametrize("is_paid_late", [False, True])
def test_a_waived_balance_is_neither_billed_again_nor_credited(is_paid_late):
    tale = Tale(SOFT, lines=priced("0.30")).until("2027-04-01").command("waive", cycle=2)
    if is_paid_late:
        tale.happen(Answered(ticket=last_ticket(tale), answer=PAID))
    assert tale.subscription.carried == 0


def test_a_waived_cycle_is_not_charged_when_a_debit_made_on_its_page_fails():
    tale = Tale(SOFT).command("open_page").command("waive", cycle=1)
    for answer in (DEBIT, SOFT):
        tale.happen(Answered(ticket=last_ticket(tale), answer=answer))
    assert (tale.until("2027-03-20").cycle_statuses, tale.amounts_paid) == (["waived"], [])


def test_a_retry_that_a_dispute_called_off_is_not_made_again():
    tale = Tale(PAID, None)
    first = last_ticket(tale)
    tale.happen(Reversed(ticket=first, bounce=BOUNCE)).until("2027-03-02")
    tale.happen(Reversed(ticket=first, bounce=None)).answer(VOIDED)
    assert (tale.status, len(tale.subscription.cycles[0].attempts)) == ("on_hold", 2)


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


def test_an_upgrade_is_prorated_over_its_own_period_after_a_move_off_the_billing_day():
    tale = Tale(billing_day=1).command("reschedule", to="2027-04-20T09:00:00Z").until("2027-05-05")
    assert tale.command("change", lines=priced("40")).amounts_paid == [2000, 2000, 1000]


def first_payment_pending_with_no_method_saved():
    tale = Tale(payment_method={"gateway": "stripe"}).command("open_page")
    return tale.happen(Answered(ticket=last_ticket(tale), answer=DEBIT))


def test_a_signup_is_not_given_up_while_its_first_payment_is_at_the_bank():
    tale = first_payment_pending_with_no_method_saved().until("2027-03-10")
    paid = Paid(gateway_id="debit", saved_method=card())
    tale.happen(Answered(ticket=last_ticket(tale), answer=paid))
    assert (tale.status, tale.next_day) == ("active", "2027-04-01")


def test_a_method_given_after_the_first_payment_keeps_the_period_that_was_paid():
    tale = first_payment_pending_with_no_method_saved()
    tale.happen(Answered(ticket=last_ticket(tale), answer=PAID)).until("2027-03-05")
    assert tale.command("set_method", payment_method=card()).next_day == "2027-04-01"


def test_a_signup_whose_first_payment_fails_with_no_method_saved_is_given_up():
    tale = first_payment_pending_with_no_method_saved()
    tale.happen(Answered(ticket=last_ticket(tale), answer=SOFT)).until("2027-03-10")
    assert (tale.status, tale.subscription.end_reason) == ("cancelled", "incomplete")


def test_the_plan_cannot_change_under_a_first_payment_page_that_has_the_old_price():
    tale = Tale(payment_method={"gateway": "stripe"}).command("open_page")
    with pytest.raises(Refused, match="hosted page"):
        tale.command("change", lines=priced("400"))


def test_a_new_mandate_for_the_same_token_is_kept():
    tale = Tale().command("set_method", payment_method=card() | {"mandate": "md_2"})
    assert tale.subscription.method.mandate == "md_2"


@pytest.mark.parametrize(
    ("type", "fields"), [("change", {"lines": priced("40")}), ("bill_missed", {"cycle": 2})]
)
def test_after_a_restore_no_charge_takes_the_workflow_id_of_one_that_was_lost(type, fields):
    tale = Tale(PAID, PAID, None).after_outage_until("2027-05-10").happen(InDoubt(doubt="restored"))
    assert tale.command(type, **fields).standing.step.collect.round == ROUNDS_LOST
