"""Plan changes on the pure rules. April has 30 days, so the 16th is half-way."""

from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from duely.billing.errors import Refused
from duely.billing.plans.catalogue import Catalogue
from duely.operations.subscriptions.views import cycle_view
from tests.support.catalogue import OFFER, plan, scenario
from tests.support.rules import PAID, Scenario, declined, moment

HALF_WAY = "2027-04-16"


def amounts(cycle):
    return [(line.kind, line.total) for line in cycle.bill.lines]


def test_10_to_20_at_half_the_period_credits_5_and_charges_10():
    story = scenario("ten").until(HALF_WAY).command("change", plan="twenty")
    assert amounts(story.orders[1]) == [("unused_time", -500), ("item", 1000)]
    story.until("2027-05-01")
    assert story.days_charged == ["04-01", "04-16", "05-01"]
    assert story.amounts_paid == [1000, 500, 2000]


def test_a_second_upgrade_credits_the_middle_plans_price_and_not_the_top_up():
    story = scenario("ten").until(HALF_WAY).command("change", plan="twenty")
    story.until("2027-04-25").command("change", plan="forty")
    assert amounts(story.orders[2]) == [("unused_time", -400), ("item", 800)]


def test_an_upgrade_worth_12_cents_succeeds_and_is_carried_to_1_may():
    story = scenario("ten").until(moment("2027-05-01") - timedelta(days=30) * 0.012)
    story.command("change", plan="twenty")
    assert (story.subscription.terms.plan, story.amounts_paid) == ("twenty", [1000])
    assert story.until("2027-06-01").amounts_paid == [1000, 2012, 2000]


@pytest.mark.parametrize("decline_class", ["soft", "action_required", "config"])
def test_a_declined_upgrade_changes_nothing_and_can_be_asked_for_again(decline_class):
    story = scenario("ten", PAID, declined(decline_class)).until(HALF_WAY)
    before = story.subscription
    story.command("change", plan="twenty")
    after = story.subscription
    assert (after.terms, after.status, after.anchor) == (before.terms, "active", before.anchor)
    assert (len(story.orders), story.next_day) == (1, "2027-05-01")

    assert story.command("change", plan="twenty").amounts_paid == [1000, 500]


def test_a_doubled_upgrade_charges_once_during_the_charge_and_after_it():
    story = scenario("ten", PAID, None).until(HALF_WAY).command("change", plan="twenty")
    with pytest.raises(Refused, match="already being processed"):
        story.command("change", plan="twenty")
    assert story.answer(PAID).command("change", plan="twenty").amounts_paid == [1000, 500]


def test_a_downgrade_waits_for_1_may_and_choosing_the_old_plan_withdraws_it():
    story = scenario("twenty").until(HALF_WAY).command("change", plan="ten")
    assert story.subscription.terms.plan == "twenty"
    assert story.until("2027-05-01").amounts_paid == [2000, 1000]

    story = scenario("twenty").until(HALF_WAY).command("change", plan="ten")
    assert story.command("change", plan="twenty").until("2027-05-01").amounts_paid == [2000, 2000]


def test_either_can_be_forced_and_leftover_credit_goes_against_later_cycles():
    down = scenario("forty").until(HALF_WAY).command("change", plan="ten", when="now")
    assert down.until("2027-07-01").amounts_paid == [4000, 500, 1000]
    assert down.days_charged == ["04-01", "06-01", "07-01"]

    up = scenario("ten").until(HALF_WAY).command("change", plan="twenty", when="period_end")
    assert up.until("2027-05-01").amounts_paid == [1000, 2000]


def test_monthly_to_yearly_on_16_april_starts_a_year_there_and_back_waits_for_its_end():
    story = scenario("ten").until(HALF_WAY).command("change", plan="yearly")
    assert story.subscription.paid_through == moment("2028-04-16")
    story.until("2027-10-01").command("change", plan="ten").until("2028-05-16")
    assert story.days_charged == ["04-01", "04-16", "04-16", "05-16"]
    assert story.amounts_paid == [1000, 9500, 1000, 1000]


def test_a_change_in_a_trial_charges_nothing_and_keeps_the_trials_end():
    story = (
        scenario("trial").until("2027-04-05").command("change", plan="yearly").until("2027-06-01")
    )
    assert (story.days_charged, story.amounts_paid) == (["04-15"], [10000])


def test_goods_change_at_the_next_cycle_even_when_asked_for_now():
    story = Scenario(lines=[{"name": "Beans", "unit_price": "10.00", "ships": True}])
    story.until("2027-03-10").command("change", quantity=3, when="now").until("2027-04-01")
    assert (story.days_charged, story.amounts_paid) == (["03-01", "04-01"], [1000, 3000])


def test_unused_time_is_credited_at_the_discounted_price_that_was_paid():
    story = scenario("ten", coupon_code="FIRST").until(HALF_WAY).command("change", plan="twenty")
    assert amounts(story.orders[1]) == [("unused_time", -250), ("item", 500)]


def test_the_new_plans_cycles_count_from_the_change():
    offer = {"plans": [plan("a", "20.00", max_cycles=3), plan("b", "10.00", max_cycles=3)]}
    story = scenario("a", offer=offer).until("2027-05-10").command("change", plan="b")
    assert story.until("2028-01-01").amounts_paid == [2000, 2000, 1000, 1000, 1000]


def test_an_upgrade_to_a_plan_of_one_year_charges_one_year():
    offer = {"plans": [plan("a", "10.00"), plan("b", "100.00", interval="1 year", max_cycles=1)]}
    story = (
        scenario("a", offer=offer).until(HALF_WAY).command("change", plan="b").until("2030-01-01")
    )
    assert (story.amounts_paid, story.subscription.ended_at) == ([1000, 9500], moment("2028-04-16"))


def test_a_preview_holds_for_an_hour():
    story, previewed_at = scenario("ten"), moment(HALF_WAY)
    story.until(previewed_at + timedelta(minutes=61))
    with pytest.raises(Refused, match="preview is out of date"):
        story.command("change", plan="forty", prorate_at=previewed_at)

    story = scenario("ten").until(previewed_at + timedelta(minutes=59))
    assert story.command("change", plan="forty", prorate_at=previewed_at).amounts_paid[1] == 1500


@pytest.mark.parametrize(
    "asked",
    [
        {"plan": "forty"},
        {"plan": "twenty", "when": "now"},
        {"lines": [{"name": "Mine", "unit_price": "0"}]},
    ],
)
def test_a_customer_may_only_choose_among_the_plans_on_offer(asked):
    with pytest.raises(Refused, match="only change to a plan that is on offer"):
        scenario("ten").command("change", actor="customer", **asked)


def test_a_plan_with_no_price_in_the_currency_or_for_the_interval_is_refused():
    euros = plan("euros", prices=[{"currency": "EUR", "amount": "30"}])
    story = scenario("ten", offer=OFFER | {"plans": [*OFFER["plans"], euros]})
    with pytest.raises(Refused, match="no price in USD"):
        story.command("change", plan="euros")
    with pytest.raises(Refused, match="no price in USD for 1 year"):
        story.command("change", interval="1 year")


def cents(least, most):
    return st.integers(least, most).map(lambda minor: Decimal(minor).scaleb(-2))


LINES = st.lists(
    st.fixed_dictionaries(
        {
            "name": st.just("Seat"),
            "unit_price": cents(100, 100_000),
            "quantity": st.integers(1, 7),
            "tax_rate": cents(0, 2700),
            "tax_inclusive": st.booleans(),
        }
    ),
    min_size=1,
    max_size=3,
)
COUPONS = st.none() | st.one_of(
    st.fixed_dictionaries({"code": st.just("OFF"), field: cents(0, 10_000)})
    for field in ("percent_off", "amount_off")
)
SECONDS_IN = st.integers(0, 31 * 86_400 - 1)


@given(LINES, LINES, COUPONS, SECONDS_IN)
def test_an_orders_lines_less_the_balance_sum_to_what_is_charged(old, new, coupon, seconds):
    story = Scenario(lines=old, coupon=coupon)
    story.until(story.now + timedelta(seconds=seconds)).command("change", lines=new, when="now")
    story.until("2027-05-01")

    shown = [cycle_view(order, None, "UTC") for order in story.orders]
    totals = [sum(line.total for line in order.lines) - order.from_balance for order in shown]
    assert [total * 100 for total in totals if total] == story.amounts_paid


@given(LINES, LINES, COUPONS, SECONDS_IN)
def test_changing_up_and_back_down_at_one_instant_nets_zero(old, new, coupon, seconds):
    story = Scenario(lines=old, coupon=coupon)
    story.until(story.now + timedelta(seconds=seconds))
    billed = sum(story.amounts_paid) - story.subscription.balance

    story.command("change", lines=new, when="now").command("change", lines=old, when="now")

    # A credit shares out a discount that was rounded already, which can also move its tax.
    rounding = 2 * len(old) if coupon and "percent_off" in coupon else 0
    assert abs(sum(story.amounts_paid) - story.subscription.balance - billed) <= rounding


def test_naming_the_present_plan_and_interval_keeps_the_locked_price():
    story = scenario("ten").until(HALF_WAY)
    story.learn(catalogue=Catalogue(plans=[plan("ten", "15.00")]))
    story.command("change", plan="ten", interval="1 month")
    assert story.until("2027-05-01").amounts_paid == [1000, 1000]
