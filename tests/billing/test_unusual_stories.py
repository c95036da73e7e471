"""Where features meet: a pause and a charge, a late payment and a billing day, and so on."""

import pytest

from duely.billing.answers import NotSent, Pending
from duely.billing.errors import Refused
from duely.billing.events import Answered, InDoubt, MandateRevoked, Reversed
from duely.billing.payments.safeguards import ROUNDS_LOST
from tests.billing.stories import (
    AFTER_A_TRIAL,
    BOUNCE,
    CONFIG,
    DEBIT,
    HARD,
    MANUAL,
    SOFT,
    VOIDED,
    bounce,
    dispute,
    last_ticket,
    priced,
)
from tests.support.rules import PAID, Scenario, at_renewal
from tests.support.signups import card


def test_a_pause_calls_off_a_charge_that_has_not_gone_out():
    scenario = Scenario(PAID, None).until("2027-04-01").command("pause")
    assert scenario.subscription.cycles[1].attempts[0].withdrawn

    scenario.answer(NotSent(reason="called off")).until("2027-06-10").command("resume")

    assert (scenario.amounts_paid, scenario.next_day) == ([2000, 2000], "2027-07-10")


def test_config_declines_open_no_later_cycle_for_someone_who_has_paused():
    scenario = at_renewal(None, usual=CONFIG).command("pause").answer(CONFIG).until("2027-06-10")
    assert scenario.cycle_statuses == ["paid", "unpaid"]


def test_a_short_first_period_paid_late_does_not_buy_the_next_month():
    scenario = Scenario(SOFT, billing_day=2, **AFTER_A_TRIAL).until("2027-03-03")
    assert (scenario.amounts_paid, scenario.next_day) == ([71, 2000], "2027-04-02")


def test_time_on_hold_comes_back_as_credit_where_the_billing_day_is_shared():
    scenario = Scenario(PAID, HARD, billing_day=1).until("2027-05-31")
    scenario.command("set_method", payment_method=card("pm_2")).until("2027-06-01")
    assert (scenario.amounts_paid, scenario.next_day) == ([2000, 2000, 65], "2027-07-01")


def test_a_debit_that_bounces_after_the_end_raises_an_alert():
    scenario = Scenario().command("cancel", now=True)
    assert scenario.happen(Reversed(ticket=last_ticket(scenario), bounce=BOUNCE)).alerts == [
        "unpaid_after_end"
    ]


def test_a_page_payment_that_saved_no_method_enters_dunning_when_it_fails():
    scenario = Scenario(SOFT, usual=SOFT).command("open_page")
    scenario.happen(
        Answered(ticket=last_ticket(scenario), answer=Pending(gateway_id="p", rail="sepa"))
    )
    scenario.happen(Answered(ticket=last_ticket(scenario), answer=SOFT))
    assert (scenario.status, scenario.cycle_statuses) == ("past_due", ["unpaid"])


def test_a_new_card_is_tried_though_the_page_that_it_closed_ends_declined():
    scenario = (
        Scenario(HARD, SOFT).command("open_page").command("set_method", payment_method=card("pm_2"))
    )
    assert (scenario.status, scenario.amounts_paid) == ("active", [2000])


def test_a_card_set_on_hold_during_another_charge_is_tried():
    scenario = (
        at_renewal(HARD, None)
        .until("2027-03-10")
        .command("set_method", payment_method=card("pm_2"))
    )
    scenario.command("set_method", payment_method=card("pm_3")).answer(SOFT)
    assert scenario.status == "active"


def test_a_debit_that_ends_a_hold_pays_the_old_order_and_a_new_period_starts_then():
    scenario = Scenario(DEBIT, payment_method=MANUAL, policy={"manual_overdue": "hold"}).until(
        "2027-06-10"
    )
    scenario.command("set_method", payment_method=card()).until("2027-06-11")
    assert (scenario.cycle_statuses, scenario.next_day) == (["pending", "paid"], "2027-07-10")


def test_a_waived_signup_fee_is_not_billed_with_the_next_cycle():
    scenario = Scenario(SOFT, signup_fee={"name": "Fee", "unit_price": "50"}).command(
        "waive", cycle=1
    )
    assert scenario.until("2027-04-01").amounts_paid == [2000]


@pytest.mark.parametrize("is_paid_late", [False, True])
def test_a_waived_balance_is_neither_billed_again_nor_credited(is_paid_late):
    scenario = Scenario(SOFT, lines=priced("0.30")).until("2027-04-01").command("waive", cycle=2)
    if is_paid_late:
        scenario.happen(Answered(ticket=last_ticket(scenario), answer=PAID))
    assert scenario.subscription.balance == 0


def test_a_waived_cycle_is_not_charged_when_a_debit_made_on_its_page_fails():
    scenario = Scenario(SOFT).command("open_page").command("waive", cycle=1)
    for answer in (DEBIT, SOFT):
        scenario.happen(Answered(ticket=last_ticket(scenario), answer=answer))
    assert (scenario.until("2027-03-20").cycle_statuses, scenario.amounts_paid) == (["waived"], [])


def test_a_retry_that_a_dispute_called_off_is_not_made_again():
    scenario = Scenario(PAID, None)
    first = last_ticket(scenario)
    scenario.happen(Reversed(ticket=first, bounce=BOUNCE)).until("2027-03-02")
    scenario.happen(Reversed(ticket=first, bounce=None)).answer(VOIDED)
    assert (scenario.status, len(scenario.subscription.cycles[0].attempts)) == ("on_hold", 2)


def test_a_new_mandate_for_the_same_token_is_kept():
    scenario = Scenario().command("set_method", payment_method=card() | {"mandate": "md_2"})
    assert scenario.subscription.method.mandate == "md_2"


@pytest.mark.parametrize(
    ("type", "fields"), [("change", {"lines": priced("40")}), ("bill_missed", {"cycle": 2})]
)
def test_after_a_restore_no_charge_takes_the_workflow_id_of_one_that_was_lost(type, fields):
    scenario = (
        Scenario(PAID, PAID, None)
        .after_outage_until("2027-05-10")
        .happen(InDoubt(doubt="restored"))
    )
    assert scenario.command(type, **fields).standing.step.collect.round == ROUNDS_LOST


def test_a_new_mandate_for_the_same_token_replaces_one_that_was_revoked():
    scenario = Scenario().happen(MandateRevoked(token=card()["token"]))
    scenario.command("set_method", payment_method=card() | {"mandate": "md_2"})
    assert scenario.until("2027-04-01").amounts_paid == [2000, 2000]


def test_a_new_method_does_not_undo_a_cancellation_asked_for_after_a_revoked_mandate():
    scenario = Scenario().happen(MandateRevoked(token=card()["token"])).command("cancel")
    scenario.command("set_method", payment_method=card("pm_2")).until("2027-04-01")
    assert (scenario.status, scenario.amounts_paid) == ("cancelled", [2000])


def test_a_charge_that_a_pause_called_off_is_not_made_because_an_older_one_bounced():
    scenario = Scenario(PAID, None).until("2027-04-01").command("pause")
    bounce(scenario, 0).answer(VOIDED).until("2027-06-01")
    assert (scenario.status, scenario.cycle_statuses) == ("paused", ["paid", "open"])


def test_a_dispute_calls_off_a_renewal_that_has_not_gone_out():
    scenario = dispute(Scenario(PAID, None).until("2027-04-01"), 0).answer(VOIDED)
    assert (scenario.status, scenario.amounts_paid) == ("on_hold", [2000])
    scenario.until("2027-06-10").command("waive", cycle=1).until("2027-06-13")
    assert (scenario.amounts_paid, scenario.next_day) == ([2000, 2000], "2027-07-10")


def test_a_disputed_cycle_is_not_retried_when_its_other_payment_bounces():
    scenario = Scenario()
    first = last_ticket(scenario)
    bounce(scenario).until("2027-03-02").happen(Reversed(ticket=first, bounce=None))
    bounce(scenario).until("2027-03-20")
    assert (scenario.status, len(scenario.charges), scenario.alerts[-1]) == (
        "on_hold",
        2,
        "dispute",
    )


def test_staff_are_told_when_a_cycle_paid_twice_has_a_refund_and_then_a_bounce():
    scenario = Scenario(DEBIT).command("mark_paid", cycle=1)
    scenario.happen(Answered(ticket=last_ticket(scenario), answer=PAID)).command("refund", cycle=1)
    assert bounce(scenario).alerts == ["double_charge", "wrong_amount"]


def test_a_hold_that_ends_before_a_postponed_billing_day_adds_nothing_to_the_next_bill():
    scenario = Scenario(billing_day=1).command("reschedule", to="2027-05-15T09:00:00Z")
    dispute(scenario).until("2027-03-20").command("mark_paid").until("2027-05-15")
    assert scenario.amounts_paid == [2000, 2000]


def test_a_bounce_starts_no_retry_while_another_payment_of_the_cycle_is_at_the_bank():
    scenario = Scenario(SOFT, DEBIT, usual=None)
    first = last_ticket(scenario)
    scenario.until("2027-03-02").happen(Answered(ticket=first, answer=PAID))
    scenario.happen(Reversed(ticket=first, bounce=BOUNCE)).until("2027-03-05")
    assert (scenario.cycle_statuses, scenario.subscription.collection) == (["pending"], None)


def test_a_cancellation_asked_for_after_a_revoked_mandate_is_not_undone_without_a_new_method():
    scenario = Scenario().happen(MandateRevoked(token=card()["token"])).command("cancel")
    with pytest.raises(Refused, match="mandate was revoked"):
        scenario.command("cancel", undo=True)
    scenario.command("set_method", payment_method=card("pm_2")).command("cancel", undo=True)
    assert scenario.until("2027-04-01").amounts_paid == [2000, 2000]
