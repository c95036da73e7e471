import pytest

from duely.billing.errors import Refused
from tests.support.rules import PAID, Scenario, at_renewal, declined, moment
from tests.support.signups import card

MANUAL = {"gateway": "manual"}


def priced(amount):
    return [{"name": "Sticker", "unit_price": amount}]


def test_a_checkout_that_took_the_first_payment_is_not_charged_again():
    scenario = Scenario(first_cycle="paid").until("2027-04-01")
    assert (scenario.days_charged, len(scenario.orders)) == (["04-01"], 2)
    assert scenario.subscription.cycles[0].attempts == []


def test_cycle_1_falls_due_when_the_trial_ends_at_the_full_price():
    scenario = Scenario(trial_days=14)
    assert (scenario.status, scenario.charges) == ("trialing", [])
    scenario.until("2027-04-15")
    assert (scenario.status, scenario.days_charged) == ("active", ["03-15", "04-15"])
    assert scenario.amounts_paid == [2000, 2000]


def test_a_plan_of_one_cycle_started_27_february_23_00_in_new_york_charges_once_then_expires():
    scenario = Scenario(
        start_at="2027-02-27T23:00:00-05:00", timezone="America/New_York", max_cycles=1
    )
    assert scenario.until("2027-03-27T22:59:00-04:00").status == "active"
    assert (scenario.until("2027-06-01").status, len(scenario.charges)) == ("expired", 1)


def test_an_end_date_lets_the_last_period_run_out():
    scenario = Scenario(end_at="2027-04-15T00:00:00Z").until("2027-12-01")
    assert scenario.days_charged == ["03-01", "04-01"]
    assert f"{scenario.subscription.ended_at:%m-%d}" == "05-01"


def test_a_zero_total_is_paid_and_ordered_with_no_charge():
    scenario = Scenario(lines=priced("0")).until("2027-04-01")
    assert (scenario.cycle_statuses, len(scenario.orders), scenario.charges) == (
        ["paid", "paid"],
        2,
        [],
    )


def test_a_total_under_the_gateways_minimum_is_carried():
    scenario = Scenario(lines=priced("0.20")).until("2027-08-01")
    assert (scenario.days_charged, scenario.amounts_paid) == (["05-01", "08-01"], [60, 60])
    assert scenario.subscription.balance == 0


def test_workers_down_from_1_to_11_april_bill_a_cycle_due_on_the_10th_once():
    scenario = Scenario(start_at="2027-03-10T09:00:00Z").after_outage_until("2027-04-11")
    assert (scenario.days_charged, scenario.next_day) == (["03-10", "04-11"], "2027-05-10")


def test_periods_that_an_outage_passed_whole_are_missed_with_an_alert_for_staff_to_settle():
    scenario = Scenario().after_outage_until("2027-06-10")
    assert scenario.cycle_statuses == ["paid", "missed", "missed", "paid"]
    assert scenario.alerts == ["missed_cycle"] * 2

    scenario.command("bill_missed", cycle=2).command("waive", cycle=3)

    assert scenario.cycle_statuses == ["paid", "paid", "waived", "paid"]
    assert (len(scenario.charges), scenario.next_day) == (3, "2027-07-01")


def test_catch_up_all_bills_every_period_of_an_outage():
    scenario = Scenario(policy={"catch_up": "all"}).after_outage_until("2027-06-10")
    assert (scenario.cycle_statuses, scenario.alerts) == (["paid"] * 4, [])


def test_due_1_april_and_renewed_on_20_march_is_next_due_on_1_may():
    scenario = Scenario().until("2027-03-20").command("renew_now")
    assert (scenario.days_charged, scenario.next_day) == (["03-01", "03-20"], "2027-05-01")


def test_renew_now_without_a_number_does_not_pay_a_second_period_ahead():
    scenario = Scenario().command("renew_now").until("2027-03-25")
    with pytest.raises(Refused, match="future period is already covered"):
        scenario.command("renew_now")
    with pytest.raises(Refused, match="not the next unpaid one"):
        scenario.command("renew_now", cycle=2)
    assert len(scenario.command("renew_now", cycle=3).charges) == 3


def test_renew_now_just_after_the_timer_does_not_pay_the_next_cycle():
    scenario = Scenario().until("2027-04-01T20:59:00Z")
    with pytest.raises(Refused, match="last 12 hours"):
        scenario.command("renew_now")
    assert len(scenario.until("2027-04-01T21:00:00Z").command("renew_now").charges) == 3


def test_a_declined_early_renewal_leaves_a_paid_up_customer_alone_until_the_due_date():
    scenario = Scenario(PAID, declined("soft")).until("2027-03-20").command("renew_now")
    assert (scenario.status, scenario.next_day) == ("active", "2027-04-01")

    scenario.until("2027-04-01")

    assert scenario.days_charged == ["03-01", "03-20", "04-01"]
    assert [attempt.number for attempt in scenario.subscription.cycles[1].attempts] == [1, 2]


def test_paused_across_three_due_dates_then_resumed_is_charged_once():
    scenario = Scenario().command("pause").until("2027-06-15").command("resume")
    assert (scenario.days_charged, scenario.next_day) == (["03-01", "06-15"], "2027-07-15")


def test_resuming_inside_the_paid_period_changes_nothing():
    scenario = Scenario().command("pause", until="2027-03-20T00:00:00Z").until("2027-03-25")
    assert (scenario.status, scenario.next_day, len(scenario.charges)) == (
        "active",
        "2027-04-01",
        1,
    )


def test_pause_is_refused_in_dunning():
    with pytest.raises(Refused, match="past due"):
        at_renewal(declined("soft")).command("pause")


def test_a_pause_asked_for_during_a_declined_charge_still_holds_after_the_recovery():
    scenario = at_renewal(None).command("pause").answer(declined("soft")).until("2027-06-01")
    assert (scenario.status, scenario.days_charged) == ("paused", ["03-01", "03-02"])


def test_cancel_takes_effect_at_the_end_of_the_period_and_can_be_undone_until_then():
    scenario = Scenario().command("cancel").until("2027-03-31").command("cancel", undo=True)
    assert scenario.until("2027-04-01").command("cancel").until("2027-04-30").status == "active"
    assert (scenario.until("2027-06-01").status, len(scenario.charges)) == ("cancelled", 2)


def test_cancelling_in_dunning_stops_the_retries_and_keeps_the_debt_on_the_books():
    scenario = at_renewal(usual=declined("soft")).command("cancel").until("2027-06-01")
    assert (scenario.status, scenario.cycle_statuses, len(scenario.charges)) == (
        "cancelled",
        ["paid", "unpaid"],
        1,
    )
    assert scenario.command("mark_paid").cycle_statuses == ["paid", "paid"]


def test_a_charge_in_flight_at_a_cancel_is_still_recorded():
    scenario = Scenario(None).command("cancel", now=True)
    assert scenario.subscription.cycles[0].attempts[0].withdrawn
    assert scenario.standing.step.step == "await_gateway"
    scenario.answer(PAID)
    assert (scenario.status, scenario.cycle_statuses, len(scenario.orders)) == (
        "cancelled",
        ["paid"],
        1,
    )


def test_a_charge_that_beats_a_plain_cancel_buys_its_whole_period():
    scenario = Scenario(None).command("cancel").answer(PAID)
    assert (scenario.status, scenario.next_day) == ("active", "2027-04-01")
    assert (scenario.until("2027-05-01").status, len(scenario.charges)) == ("cancelled", 1)


def test_skip_passes_over_one_cycle_and_can_be_undone():
    scenario = (
        Scenario()
        .command("skip", cycle=2)
        .command("skip", cycle=3)
        .command("skip", cycle=3, undo=True)
    )
    scenario.until("2027-05-01")
    assert (scenario.cycle_statuses, scenario.days_charged) == (
        ["paid", "skipped", "paid"],
        ["03-01", "05-01"],
    )


def test_reschedule_moves_the_cycle_and_the_anchor():
    scenario = (
        Scenario().command("reschedule", cycle=2, to="2027-04-15T09:00:00Z").until("2027-05-20")
    )
    assert scenario.days_charged == ["03-01", "04-15", "05-15"]


def test_a_manual_payment_is_ordered_at_once_and_chased_after_14_days():
    scenario = Scenario(payment_method=MANUAL).until("2027-03-14")
    assert (scenario.status, scenario.cycle_statuses, scenario.alerts) == ("active", ["manual"], [])
    assert scenario.until("2027-04-01").alerts == ["manual_overdue"]
    with pytest.raises(Refused, match="Cycles 1, 2 await payment"):
        scenario.command("mark_paid")

    scenario.command("mark_paid", cycle=1)

    assert (scenario.cycle_statuses, len(scenario.orders)) == (["paid", "manual"], 2)
    assert f"{scenario.subscription.paid_through:%m-%d}" == "04-01"


def test_an_overdue_manual_payment_can_hold_and_a_card_then_pays_it_with_no_second_order():
    scenario = Scenario(payment_method=MANUAL, policy={"manual_overdue": "hold"}).until(
        "2027-05-10"
    )
    assert (scenario.status, scenario.cycle_statuses) == ("on_hold", ["unpaid"])
    scenario.command("set_method", payment_method=card())
    assert (scenario.status, len(scenario.orders), scenario.next_day) == ("active", 1, "2027-05-10")
    assert scenario.subscription.paid_through == moment("2027-04-01")
    assert scenario.until("2027-05-10").next_day == "2027-06-10"


def test_customers_may_give_only_the_commands_that_the_merchant_allows():
    scenario = Scenario()
    for refused in ("renew_now", "mark_paid"):
        with pytest.raises(Refused, match="Customers may not"):
            scenario.command(refused, actor="customer")
    assert scenario.command("pause", actor="customer").status == "paused"
