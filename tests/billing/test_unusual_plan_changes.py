"""Where a plan change meets a bounce, a hold, a refund or a moved date."""

import pytest

from duely.billing.errors import Refused
from duely.billing.events import Answered, Reversed
from tests.billing.stories import (
    BOUNCE,
    HARD,
    SOFT,
    bounce,
    dispute,
    last_ticket,
    priced,
)
from tests.support.rules import PAID, Scenario, moment
from tests.support.signups import card


def test_an_upgrade_on_a_barred_card_is_refused():
    scenario = Scenario(PAID, HARD).command("change", lines=priced("40"))
    with pytest.raises(Refused, match="declined for good"):
        scenario.command("change", lines=priced("40"))


def test_an_old_cycle_recovered_after_a_change_to_yearly_does_not_move_the_year():
    scenario = Scenario(PAID, PAID, HARD).until("2027-03-10")
    scenario.command("change", lines=priced("200"), interval="1 year")
    scenario.happen(Reversed(ticket=last_ticket(scenario, 0), bounce=BOUNCE)).until("2027-06-01")
    scenario.command("set_method", payment_method=card("pm_2"))
    assert (scenario.status, scenario.next_day) == ("active", "2028-03-10")


def test_a_disputed_change_to_yearly_is_no_longer_paid_through_the_year():
    scenario = (
        Scenario().until("2027-03-10").command("change", lines=priced("200"), interval="1 year")
    )
    scenario.happen(Reversed(ticket=last_ticket(scenario), bounce=None))
    assert f"{scenario.subscription.paid_through:%Y-%m-%d}" == "2027-03-10"


def test_an_upgrade_is_prorated_only_up_to_a_renewal_that_was_brought_forward():
    scenario = Scenario().command("reschedule", to="2027-03-05T09:00:00Z").until("2027-03-04")
    assert scenario.command("change", lines=priced("51")).amounts_paid == [2000, 100]


def test_time_that_was_waived_or_refunded_earns_no_credit():
    waived = Scenario(SOFT).command("waive", cycle=1)
    half_refunded = Scenario().command("refund", cycle=1, amount="10")
    upgrades = [
        t.command("change", lines=priced("40")).amounts_paid[-1] for t in (waived, half_refunded)
    ]
    assert upgrades == [4000, 3000]


def test_an_upgrade_is_prorated_over_its_own_period_after_a_move_off_the_billing_day():
    scenario = (
        Scenario(billing_day=1).command("reschedule", to="2027-04-20T09:00:00Z").until("2027-05-05")
    )
    assert scenario.command("change", lines=priced("40")).amounts_paid == [2000, 2000, 1000]


def test_a_double_click_on_an_upgrade_that_bounced_does_not_pay_the_next_cycle():
    scenario = Scenario().until("2027-03-10").command("change", lines=priced("40"))
    bounce(scenario).command("renew_now")
    with pytest.raises(Refused, match="last 12 hours"):
        scenario.command("renew_now")


def test_a_change_to_yearly_recovered_from_hold_keeps_its_year():
    scenario = (
        Scenario().until("2027-03-10").command("change", lines=priced("200"), interval="1 year")
    )
    bounce(scenario, why=HARD).until("2027-09-01").command(
        "set_method", payment_method=card("pm_2")
    )
    assert (
        scenario.subscription.paid_through
        == scenario.standing.next_action_at
        == moment("2028-03-10")
    )
    assert scenario.command("cancel").next_day == "2028-03-10"


def test_a_month_replaced_by_a_year_in_its_first_second_does_not_move_the_year():
    scenario = Scenario().command("change", lines=priced("200"), interval="1 year")
    dispute(scenario, 0).until("2027-06-01").command("mark_paid")
    assert scenario.next_day == "2028-03-01"


def test_an_upgrade_paid_after_it_was_called_off_does_not_take_the_balance_again():
    scenario = Scenario(PAID, SOFT, lines=priced("40")).command(
        "change", lines=priced("30"), when="now"
    )
    called_off = last_ticket(scenario.command("change", lines=priced("80")))
    scenario.command("change", lines=priced("80")).happen(Answered(ticket=called_off, answer=PAID))
    assert (scenario.alerts, scenario.subscription.balance) == (["double_charge"], 0)


def test_a_refund_takes_away_no_credit_for_time_that_a_balance_paid_for():
    scenario = Scenario(lines=priced("35")).command("change", lines=priced("20"), when="now")
    scenario.until("2027-04-01").command("refund", cycle=2)
    assert scenario.command("change", lines=priced("40")).amounts_paid == [3500, 500, 2500]


def test_a_new_tax_rate_reaches_a_scheduled_change_with_fewer_lines():
    scenario = Scenario(lines=priced("20") * 2).command("change", lines=priced("10"))
    scenario.command("update", tax_rates=["20", "20"]).until("2027-04-01")
    assert scenario.amounts_paid == [4000, 1200]


def test_a_change_in_a_trial_keeps_a_first_date_that_was_moved_off_the_billing_day():
    scenario = Scenario(billing_day=1, trial_days=14)
    scenario.command("reschedule", to="2027-03-20T09:00:00Z").command("change", lines=priced("40"))
    scenario.until("2027-04-20")
    assert (scenario.days_charged, scenario.amounts_paid) == (["03-20", "04-20"], [4000, 4000])


def test_a_change_while_the_next_charge_waits_for_its_notice_makes_no_order_of_its_own():
    scenario = dispute(Scenario().command("reschedule", to="2027-03-10T09:00:00Z"))
    scenario.until("2027-03-15").command("mark_paid").command("change", lines=priced("40"))
    assert (scenario.until("2027-03-18").amounts_paid, len(scenario.orders)) == ([2000, 4000], 2)


def test_no_change_starts_a_year_after_the_end_date():
    scenario = Scenario(end_at="2027-03-15T00:00:00Z").until("2027-03-20")
    with pytest.raises(Refused, match="no later cycle"):
        scenario.command("change", lines=priced("200"), interval="1 year")
