from datetime import timedelta

import pytest

from duely.billing.errors import Refused
from duely.billing.events import Answered, MandateRevoked
from tests.support.rules import PAID, Tale, declined
from tests.support.signups import card

SOFT, HARD, CONFIG = declined("soft"), declined("hard"), declined("config")


def test_retries_keep_the_failures_local_time_across_a_clock_change():
    tale = Tale(usual=SOFT, start_at="2027-03-26T09:00:00+01:00", timezone="Europe/Berlin")
    tale.until("2027-04-01")
    assert [f"{at:%d %H:%M}" for at, _, _ in tale.charges] == ["26 08:00", "27 08:00", "30 07:00"]


@pytest.mark.parametrize(
    ("final_action", "statuses"),
    [
        ("hold", ["on_hold", "on_hold"]),
        ("cancel", ["cancelled", "cancelled"]),
        ("hold_then_cancel", ["on_hold", "cancelled"]),
    ],
)
def test_the_final_action(final_action, statuses):
    tale = Tale(usual=SOFT, policy={"dunning": {"final_action": final_action}})
    assert [tale.until(day).status for day in ("2027-03-30", "2027-03-31")] == statuses
    assert tale.days_charged == ["03-01", "03-02", "03-05", "03-10", "03-17"]


def test_no_cycle_opens_during_dunning_and_a_late_recovery_buys_a_fresh_period():
    tale = Tale(SOFT, SOFT, SOFT, interval="1 week").until("2027-03-12")
    assert (tale.cycle_statuses, tale.days_charged[-1], tale.next_day) == (
        ["paid"],
        "03-10",
        "2027-03-17",
    )


def test_attempts_by_the_customer_use_up_no_retry():
    tale = Tale(usual=SOFT)
    for _ in range(3):
        tale.command("renew_now")
    tale.until("2027-04-01")
    assert tale.days_charged == ["03-01"] * 4 + ["03-02", "03-05", "03-10", "03-17"]


def test_a_new_card_that_also_fails_does_not_extend_the_grace():
    tale = Tale(usual=HARD).until("2027-03-07").command("set_method", payment_method=card("pm_2"))
    assert (tale.until("2027-03-08").status, len(tale.charges)) == ("on_hold", 2)


def test_a_card_declined_for_good_is_never_tried_again():
    tale = Tale(HARD)
    with pytest.raises(Refused, match="declined for good"):
        tale.command("renew_now")
    tale.command("set_method", payment_method=card("pm_2"))
    with pytest.raises(Refused, match="declined for good"):
        tale.command("set_method", payment_method=card())
    assert len(tale.charges) == 2


def test_a_card_found_dead_by_an_early_renewal_is_not_tried_on_the_due_date():
    tale = Tale(PAID, HARD).command("renew_now").until("2027-04-01")
    assert (tale.status, len(tale.charges), tale.next_day) == ("past_due", 2, "2027-04-08")


def test_a_card_replaced_while_the_old_one_is_being_declined_is_tried_at_once():
    tale = Tale(None).command("set_method", payment_method=card("pm_2"))
    tale.answer(declined("revoked")).until("2027-03-01")
    assert (tale.status, tale.amounts_paid) == ("active", [2000])


def test_a_mandate_revoked_in_mid_dunning_cancels_at_once():
    tale = Tale(SOFT, declined("revoked")).until("2027-04-01")
    assert (tale.status, tale.days_charged) == ("cancelled", ["03-01", "03-02"])


@pytest.mark.parametrize(
    ("own", "ended", "status"),
    [("new", "old", "active"), ("new", "new", "cancelled"), (None, "old", "cancelled")],
)
def test_only_the_mandate_in_use_can_be_revoked(own, ended, status):
    tale = Tale(payment_method=card("bank") | {"mandate": own})
    tale.happen(MandateRevoked(token="bank", mandate=ended))
    assert tale.until("2027-04-01").status == status


def test_the_issuers_advice_to_wait_delays_the_retry():
    tale = Tale(declined("soft", retry_after=timedelta(days=4))).until("2027-03-20")
    assert tale.days_charged == ["03-01", "03-05"]


def test_flat_retries_every_decline_after_24_hours_and_holds_at_the_third():
    tale = Tale(usual=HARD, dunning={"preset": "flat"}).until("2027-04-01")
    assert (tale.status, tale.days_charged) == ("on_hold", ["03-01", "03-02", "03-03"])


def test_flat_counts_failures_across_cycles_within_30_days():
    tale = Tale(SOFT, PAID, SOFT, PAID, SOFT, interval="1 week", dunning={"preset": "flat"})
    assert tale.until("2027-03-15").status == "on_hold"


def test_flat_gives_way_to_the_issuers_advice_never_to_retry():
    tale = Tale(usual=declined("soft", never_retry=True), dunning={"preset": "flat"})
    assert (tale.until("2027-04-01").status, len(tale.charges)) == ("on_hold", 1)


def test_after_a_run_of_config_declines_only_the_current_period_is_billed():
    tale = Tale(usual=CONFIG).until("2027-05-20")
    assert tale.status == "past_due"

    tale.usual = PAID
    tale.until("2027-05-31")

    assert (tale.cycle_statuses, tale.amounts_paid) == (["missed", "missed", "paid"], [2000])
    assert (tale.status, tale.next_day) == ("active", "2027-06-01")


def test_config_declines_use_up_none_of_the_customers_retries():
    tale = Tale(CONFIG, CONFIG, usual=SOFT).until("2027-03-31")
    assert (len(tale.charges), tale.status) == (2 + 5, "on_hold")


def test_a_late_paid_for_a_declined_attempt_is_recorded_and_stops_the_retries():
    tale = Tale(usual=SOFT)
    cycle = tale.subscription.cycles[0]
    tale.happen(Answered(ticket=cycle.ticket(cycle.attempts[0]), answer=PAID)).until("2027-03-31")
    assert (tale.status, len(tale.orders), len(tale.charges)) == ("active", 1, 1)


def test_two_payments_on_one_cycle_are_both_recorded_with_an_alert():
    tale = Tale(usual=SOFT).command("mark_paid")
    cycle = tale.subscription.cycles[0]
    tale.happen(Answered(ticket=cycle.ticket(cycle.attempts[0]), answer=PAID))
    assert (tale.subscription.cycles[0].payments, len(tale.orders)) == (2, 1)
    assert tale.alerts == ["double_charge"]
