"""A change alters only what it names. Plans start on 1 April, and own lines on 1 March."""

import pytest

from duely.billing.errors import InvalidInput, checked
from duely.billing.plans.catalogue import Catalogue
from tests.billing.stories import BOX, preview_notes, priced
from tests.billing.test_imported_periods import imported
from tests.support.catalogue import OFFER, plan, scenario
from tests.support.rules import Scenario

TAXED = {
    "plans": [
        plan("standard", "10.00", tax_rate="19"),
        plan("reduced", "100.00", tax_rate="7"),
    ]
}
TWO_LINES = [{"name": "Desk", "unit_price": "20"}, {"name": "Room", "unit_price": "50"}]
TWO_FREE_MONTHS = {"code": "FREE", "percent_off": "100", "renewals": 1}
TO_YEARLY = {"lines": priced("200"), "interval": "1 year"}


def with_catalogue(story):
    story.learn(catalogue=checked(Catalogue, TAXED))
    return story


def test_a_seat_added_to_2_at_30_is_charged_now_and_the_downgrade_renews_at_3_times_10():
    story = Scenario(lines=priced("30", quantity=2)).command("change", lines=priced("10"))
    [note] = preview_notes(story, quantity=3)
    assert note.startswith("The scheduled change becomes 30.00")
    assert story.command("change", quantity=3).until("2027-04-01").amounts_paid == [
        6000,
        3000,
        3000,
    ]
    assert story.subscription.terms.lines[0].quantity == 3


def test_a_seat_added_on_a_plan_keeps_the_scheduled_plan():
    story = scenario("forty", quantity=2).command("change", plan="ten").until("2027-04-16")
    story.command("change", quantity=3).until("2027-05-01")
    assert (story.amounts_paid, story.subscription.terms.plan) == ([8000, 2000, 3000], "ten")


def test_an_upgrade_keeps_a_scheduled_drop_in_seats():
    story = scenario("ten", quantity=5).command("change", quantity=3).until("2027-04-16")
    story.command("change", plan="twenty").until("2027-05-01")
    assert story.amounts_paid == [5000, 2500, 6000]


def test_the_preview_says_when_a_scheduled_change_is_replaced():
    [note] = preview_notes(scenario("twenty").command("change", plan="ten"), plan="forty")
    assert note.startswith("It replaces the scheduled change to 10.00")


def test_the_quantity_of_own_lines_carries_over_to_a_plan():
    story = with_catalogue(Scenario(lines=priced("5", quantity=3), currency="USD"))
    assert story.command("change", plan="standard").until("2027-04-01").amounts_paid[-1] == 3570


def test_three_seats_stay_three_when_a_line_is_added():
    story = Scenario(lines=priced("30", quantity=3))
    story.command("change", lines=[*priced("30"), {"name": "Support", "unit_price": "10"}])
    assert story.until("2027-04-01").amounts_paid == [9000, 1000, 10000]


def test_a_plan_at_19_percent_changed_to_lines_of_20_and_50_renews_at_83_30():
    story = scenario("standard", offer=TAXED).command("change", lines=TWO_LINES)
    assert story.until("2027-05-01").amounts_paid[-1] == 8330


def test_lines_keep_a_price_that_includes_its_tax():
    story = Scenario(lines=priced("12", tax_rate="20", tax_inclusive=True))
    bill = story.command("change", lines=priced("24")).until("2027-04-01").orders[-1].bill
    assert (bill.total.minor, bill.tax) == (2400, 400)


def test_a_new_line_beside_several_rates_must_give_its_own():
    lines = [line | {"tax_rate": rate} for line, rate in zip(TWO_LINES, ["7", "19"], strict=True)]
    story = Scenario(lines=lines)
    with pytest.raises(InvalidInput, match="several tax rates"):
        story.command("change", lines=priced("100"))
    story.command("change", lines=[{"name": "Room", "unit_price": "100"}])
    assert story.until("2027-04-01").amounts_paid[-1] == 11900


@pytest.mark.parametrize(
    ("start", "total"),
    [
        (lambda: scenario("standard", offer=TAXED), 10700),
        (lambda: Scenario(currency="USD"), 10700),
        (lambda: imported(currency="USD").activate(), 10700),
        (lambda: scenario("standard", offer=TAXED, tax_rate="0"), 10000),
        (lambda: Scenario(currency="USD", lines=priced("20", tax_rate="25")), 12500),
        (lambda: Scenario(currency="USD").command("update", tax_rates=["25"]), 12500),
        (lambda: imported(currency="USD", lines=priced("20", tax_rate="25")).activate(), 12500),
    ],
    ids=["plan", "lines", "import", "own_on_a_plan", "own_on_lines", "updated", "own_imported"],
)
def test_a_new_plans_tax_applies_unless_the_customer_has_a_rate_of_their_own(start, total):
    story = with_catalogue(start()).command("change", plan="reduced")
    assert story.until("2027-05-01").amounts_paid[-1] == total


def test_shipping_and_the_end_date_stay():
    post = {"name": "Post", "unit_price": "5"}
    story = scenario("twenty", shipping=post, end_at="2027-05-15T00:00:00Z")
    assert story.command("change", plan="ten").until("2027-09-01").amounts_paid == [2500, 1500]


def test_the_preview_and_the_timeline_say_that_an_allowance_is_lost():
    story, loss = scenario("fifty-credits"), "The plan's allowance of credits ends"
    assert preview_notes(story, lines=TWO_LINES) == (loss,)
    [entry] = story.command("change", lines=TWO_LINES).entries("subscription.changed")
    assert loss in entry.text


@pytest.mark.parametrize(("when", "day"), [("now", "03-10"), ("period_end", "04-01")])
def test_two_free_months_end_on_a_change_to_yearly_and_200_is_charged(when, day):
    story = Scenario(coupon=TWO_FREE_MONTHS).until("2027-03-10")
    assert preview_notes(story, **TO_YEARLY, when=when) == ("Coupon FREE ends",)
    story.command("change", **TO_YEARLY, when=when).until("2027-12-01")
    assert (story.days_charged, story.amounts_paid) == ([day], [20000])


def test_two_free_months_end_on_a_change_to_yearly_in_the_trial():
    story = Scenario(coupon=TWO_FREE_MONTHS, trial_days=14).command("change", **TO_YEARLY)
    assert story.until("2027-12-01").amounts_paid == [20000]


def test_two_free_months_outlive_a_change_that_keeps_the_interval_or_is_withdrawn():
    upgraded = Scenario(coupon=TWO_FREE_MONTHS).command("change", lines=priced("40"))
    withdrawn = Scenario(coupon=TWO_FREE_MONTHS).command("change", **TO_YEARLY, when="period_end")
    withdrawn.command("change", lines=priced("20"))
    assert [each.until("2027-05-01").amounts_paid for each in (upgraded, withdrawn)] == [
        [4000],
        [2000],
    ]


def test_a_coupon_for_every_renewal_outlives_a_change_of_interval():
    story = scenario("ten", coupon_code="ALWAYS").command("change", plan="yearly")
    assert story.until("2028-04-01").amounts_paid == [900, 8100, 9000]


def test_a_scheduled_quantity_carries_over_from_several_lines():
    story = Scenario(lines=TWO_LINES).command("change", lines=priced("5", quantity=7))
    assert story.command("change", lines=priced("6")).until("2027-04-01").amounts_paid[-1] == 4200


@pytest.mark.parametrize(
    ("signup", "loss"),
    [
        ({"lines": BOX}, "Nothing ships any more"),
        ({"lines": [*priced("5", tax_rate="7"), *priced("5")]}, "It is no longer taxed"),
        ({"signup_fee": TWO_LINES[0], "trial_days": 14}, "The signup fee no longer applies"),
    ],
)
def test_the_preview_says_what_own_lines_lose_on_a_move_to_a_plan(signup, loss):
    story = Scenario(currency="USD", facts={"catalogue": checked(Catalogue, OFFER)}, **signup)
    assert preview_notes(story, plan="forty") == (loss,)
