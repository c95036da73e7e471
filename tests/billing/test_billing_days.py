"""Services are prorated up to the billing day. Goods never are."""

import pytest

from tests.billing.stories import (
    BOX,
    HARD,
    bounce,
    dispute,
    line_totals,
    new_card,
    period,
    priced,
)
from tests.support.rules import Scenario


def joined(day, lines=BOX, **signup):
    return Scenario(lines=lines, billing_day=1, start_at=f"2027-{day}T09:00:00Z", **signup)


def test_a_service_that_starts_on_16_april_costs_10_until_1_may():
    scenario = joined("04-16", priced("20")).until("2027-05-01")
    assert (scenario.days_charged, scenario.amounts_paid) == (["04-16", "05-01"], [1000, 2000])


def test_a_box_that_starts_on_31_january_costs_18_then_and_on_1_march():
    scenario = joined("01-31").until("2027-03-31")
    assert (scenario.days_charged, scenario.amounts_paid) == (["01-31", "03-01"], [1800, 1800])


def test_a_service_beside_that_box_costs_a_month_and_a_day():
    assert line_totals(joined("01-31", [*BOX, *priced("31")]).orders[0]) == [1800, 3200]


@pytest.mark.parametrize(
    ("day", "cutoff", "second"),
    [
        ("01-01", {}, "02-01"),
        ("01-17", {}, "02-01"),
        ("01-18", {}, "03-01"),
        ("01-29", {"cutoff_days": 3}, "02-01"),
        ("01-30", {"cutoff_days": 3}, "03-01"),
        ("01-31", {"policy": {"cutoff_days": 0}}, "02-01"),
    ],
)
def test_the_second_box_comes_on_the_first_billing_day_past_the_cutoff(day, cutoff, second):
    assert joined(day, **cutoff).next_day == f"2027-{second}"


def test_a_trial_that_ends_on_31_january_is_followed_by_one_whole_box():
    scenario = joined("01-17", trial_days=14).until("2027-03-31")
    assert (scenario.days_charged, scenario.amounts_paid) == (["01-31", "03-01"], [1800, 1800])


def test_shipping_and_the_fee_are_billed_whole_in_a_short_period():
    post, fee = {"name": "Post", "unit_price": "5"}, {"name": "Fee", "unit_price": "80"}
    [order] = joined("04-16", priced("20"), shipping=post, signup_fee=fee).orders
    assert line_totals(order) == [1000, 500, 8000]


@pytest.mark.parametrize(
    ("lines", "change", "days", "amounts"),
    [
        (BOX, None, ["06-01"], [1800]),
        (priced("31"), None, ["05-31", "06-01"], [100, 3100]),
        (priced("31"), BOX, ["06-01"], [1800]),
        (BOX, priced("31", ships=False), ["05-31", "06-01"], [100, 3100]),
    ],
)
def test_on_a_resume_goods_wait_for_the_billing_day_and_services_start(
    lines, change, days, amounts
):
    scenario = joined("03-01", lines).command("pause")
    if change:
        scenario.command("change", lines=change)
    scenario.until("2027-05-31").command("resume").until("2027-06-30")
    assert (scenario.days_charged[1:], scenario.amounts_paid[1:]) == (days, amounts)


def test_after_a_bounced_box_is_paid_the_next_waits_for_the_billing_day():
    scenario = new_card(bounce(joined("03-01"), why=HARD).until("2027-05-20")).until("2027-06-01")
    assert scenario.days_charged == ["03-01", "05-20", "06-01"]
    assert [period(order) for order in scenario.orders] == ["03-01 to 04-01", "06-01 to 07-01"]


def test_a_box_whose_price_is_changed_is_still_a_box():
    scenario = joined("03-01").command("change", lines=[{"name": "Box", "unit_price": "19"}])
    scenario.until("2027-04-02").command("pause").until("2027-05-31").command("resume")
    assert scenario.until("2027-06-01").amounts_paid == [1800, 1900, 1900]


def test_a_service_gives_way_to_a_scheduled_box_as_the_wait_for_the_billing_day_begins():
    scenario = joined("03-01", priced("31")).command("pause").command("change", lines=BOX)
    scenario.until("2027-05-02").command("resume")
    assert (scenario.subscription.terms.ships, scenario.next_day) == (True, "2027-06-01")


def test_a_box_that_replaces_a_service_announced_on_31_may_is_not_followed_by_one_next_day():
    scenario = dispute(joined("03-01", priced("31"))).until("2027-05-31").command("mark_paid")
    scenario.command("change", lines=BOX).until("2027-07-01")
    assert scenario.days_charged == ["03-01", "05-31", "07-01"]
