"""A skip passes over one period of the terms in force."""

import pytest

from duely.billing.errors import Refused
from tests.billing.stories import (
    BOX,
    HARD,
    SOFT,
    bounce,
    new_card,
    period,
    preview_notes,
    priced,
    report,
)
from tests.support.catalogue import plan
from tests.support.catalogue import scenario as on_plan
from tests.support.rules import PAID, Scenario

TO_YEARLY = {"lines": priced("200"), "interval": "1 year"}


def test_a_skip_passes_over_april_and_the_scheduled_year_is_billed_on_1_may():
    scenario = Scenario().command("change", **TO_YEARLY, when="period_end").command("skip")
    scenario.until("2027-12-01")
    assert (scenario.days_charged, scenario.amounts_paid) == (["03-01", "05-01"], [2000, 20000])
    assert scenario.next_day == "2028-05-01"


def test_a_year_that_is_scheduled_after_the_skip_is_billed_on_1_may_too():
    scenario = Scenario().command("skip").command("change", **TO_YEARLY, when="period_end")
    assert scenario.until("2027-12-01").days_charged == ["03-01", "05-01"]


def test_a_skipped_month_does_not_become_a_skipped_year():
    scenario = Scenario().command("skip")
    assert preview_notes(scenario, **TO_YEARLY) == ("Cycle 2 is no longer skipped",)
    scenario.command("change", **TO_YEARLY).until("2028-03-01")
    assert scenario.amounts_paid == [2000, 18000, 20000]


def test_a_pause_from_10_march_to_20_april_uses_up_aprils_skip():
    scenario = Scenario().command("skip").until("2027-03-10")
    scenario.command("pause", until="2027-04-20T09:00:00Z").until("2027-05-20")
    assert scenario.days_charged == ["03-01", "04-20", "05-20"]


def test_a_pause_that_ends_before_its_date_leaves_the_skip():
    scenario = Scenario().command("skip").command("pause", until="2027-03-20T09:00:00Z")
    assert scenario.until("2027-05-20").days_charged == ["03-01", "05-01"]


def test_a_hold_that_lasts_past_its_date_uses_up_the_skip():
    scenario = bounce(Scenario().command("skip"), why=HARD).until("2027-04-20")
    assert period(new_card(scenario).until("2027-04-20").orders[1]) == "04-20 to 05-20"


def test_three_cycles_with_one_skip_make_three_orders():
    scenario = Scenario(max_cycles=3).command("skip").until("2028-01-01")
    assert (scenario.days_charged, len(scenario.orders)) == (["03-01", "05-01", "06-01"], 3)
    assert (scenario.status, f"{scenario.subscription.ended_at:%m-%d}") == ("expired", "07-01")


def test_a_skipped_cycle_that_is_reported_paid_after_all_counts_towards_the_limit():
    scenario = Scenario(PAID, SOFT, max_cycles=3).until("2027-03-20").command("renew_now")
    report(scenario.command("skip").until("2027-04-02"), PAID)
    assert len(scenario.until("2028-01-01").orders) == 3


def test_a_skipped_cycle_uses_up_no_discount():
    scenario = Scenario(coupon={"code": "HALF", "percent_off": "50", "renewals": 1})
    assert scenario.command("skip").until("2027-06-01").amounts_paid == [1000, 1000, 2000]


@pytest.mark.parametrize(
    "terms", [{"lines": priced("200"), "interval": "1 year"}, {"lines": [*BOX, *priced("20")]}]
)
def test_a_customer_cannot_skip_a_service(terms):
    with pytest.raises(Refused, match="Customers may not skip"):
        Scenario(**terms).command("skip", actor="customer")


def test_a_customer_can_skip_a_box():
    scenario = Scenario(lines=BOX).command("skip", actor="customer")
    assert scenario.until("2027-05-01").days_charged == ["03-01", "05-01"]


def test_a_plans_own_list_of_commands_wins():
    offer = {"plans": [plan("club", "20.00", customer_commands=["skip"])]}
    story = on_plan("club", offer=offer, policy={"customer_commands": ["pause"]})
    with pytest.raises(Refused, match="Customers may not pause"):
        story.command("pause", actor="customer")
    assert story.command("skip", actor="customer").until("2027-05-01").amounts_paid == [2000]


def test_boxes_that_were_skipped_ahead_do_not_become_months_of_a_free_service():
    offer = {"plans": [plan("box", "18.00", ships=True, switch_to=["club"]), plan("club", "20.00")]}
    story = on_plan("box", offer=offer).command("skip", cycle=3, actor="customer")
    story.command("change", plan="club", actor="customer")
    assert story.until("2027-07-01").amounts_paid == [1800, 2000, 2000, 2000]
