"""Plans, coupons and announced prices, on the pure rules."""

import pytest

from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused
from tests.support.catalogue import example, plan, scenario
from tests.support.rules import PAID, declined


def test_a_free_trial_from_1_april_renews_at_the_full_price_on_15_april():
    story = scenario("trial").until("2027-05-15")
    assert (story.days_charged, story.amounts_paid) == (["04-15", "05-15"], [1000, 1000])


def test_a_checkout_that_took_the_first_payment_has_no_trial():
    assert scenario("trial", first_cycle="paid").until("2027-05-15").days_charged == ["05-01"]


@pytest.mark.parametrize(
    ("code", "amounts"),
    [
        ("first", [500, 1000, 1000, 1000]),
        ("TWICE", [800, 800, 800, 1000]),
        ("ALWAYS", [900, 900, 900, 900]),
    ],
)
def test_a_first_order_coupon_stops_and_a_renewal_coupon_carries_on(code, amounts):
    assert scenario("ten", coupon_code=code).until("2027-07-01").amounts_paid == amounts


def test_a_retired_or_unknown_coupon_and_a_retired_plan_are_refused():
    with pytest.raises(Refused, match="OLD can no longer be used"):
        scenario("ten", coupon_code="OLD")
    with pytest.raises(InvalidInput, match="coupon_code: the catalogue has no such code"):
        scenario("ten", coupon_code="GUESS")
    with pytest.raises(Refused, match="takes no new subscribers"):
        scenario("old", offer={"plans": [plan("old", "5.00", retired=True)]})


def test_the_price_is_that_of_the_currency_and_group_or_else_the_general_one():
    def first_bill(currency, group):
        customer = {"id": "ada", "email": "ada@example.com", "group": group}
        story = scenario(
            "basic", offer=example(), currency=currency, customer=customer, trial_days=0
        )
        return str(story.orders[0].bill.total)

    assert first_bill("EUR", "students") == "6.00 EUR"
    assert first_bill("EUR", "staff") == "10.00 EUR"
    assert first_bill("USD", "students") == "10.00 USD"
    with pytest.raises(Refused, match="no price in GBP"):
        first_bill("GBP", None)
    with pytest.raises(InvalidInput, match="sold in EUR, USD; choose"):
        first_bill(None, None)


def test_joining_on_16_april_with_billing_on_the_1st_pays_half_and_the_fee_then_ends_after_12():
    story = scenario("gym", offer=example(), start_at="2027-04-16T09:00:00Z").until("2029-01-01")
    assert story.days_charged[:3] == ["04-16", "05-01", "06-01"]
    assert story.amounts_paid == [1950 + 2500] + [3900] * 11
    assert story.status == "expired"


def test_a_plan_has_its_own_dunning_policy():
    a_year_ago = {"start_at": "2026-04-01T09:00:00Z", "first_cycle": "paid", "currency": "EUR"}
    story = scenario("pro-yearly", offer=example(), usual=declined("soft"), **a_year_ago)
    story.until("2027-06-01")
    assert (story.days_charged, story.status) == (["04-01", "04-03", "04-08", "04-18"], "cancelled")


def test_302_at_20_percent_has_60_40_of_tax_and_shipping_is_added():
    offer = {"plans": [plan("taxed", "302.00", tax_rate="7")]}
    shipping = {"name": "Post", "unit_price": "5.00"}
    [order] = scenario("taxed", offer=offer, tax_rate="20", shipping=shipping).orders
    assert (order.bill.tax, order.bill.total.minor) == (6040, 36740)


def test_a_rise_told_on_10_april_spares_1_may_and_applies_on_1_june():
    story = scenario("ten").until("2027-04-10").command("reprice", unit_prices=["12.00"])
    assert story.until("2027-07-01").amounts_paid == [1000, 1000, 1200, 1200]
    assert len(story.entries(Kind.PRICE_SCHEDULED)) == 1


def test_a_cut_applies_at_the_next_renewal_and_a_rise_can_be_withdrawn():
    cut = scenario("ten").until("2027-04-30").command("reprice", unit_prices=["8.00"])
    assert cut.until("2027-05-01").amounts_paid == [1000, 800]

    story = scenario("ten").command("reprice", unit_prices=["12.00"])
    story.until("2027-04-10").command("reprice", unit_prices=["10.00"])
    assert story.until("2027-07-01").amounts_paid == [1000] * 4


@pytest.mark.parametrize(("quantity", "june"), [(3, 3600), (1, 1200)])
def test_changing_the_quantity_is_no_way_out_of_an_announced_rise(quantity, june):
    story = (
        scenario("ten", quantity=2).until("2027-04-10").command("reprice", unit_prices=["12.00"])
    )
    story.command("change", quantity=quantity).until("2027-06-01")
    assert story.amounts_paid[-2:] == [quantity * 1000, june]


def test_a_declined_early_renewal_leaves_a_scheduled_downgrade_scheduled():
    story = (
        scenario("twenty", PAID, declined("soft")).until("2027-04-20").command("change", plan="ten")
    )
    story.command("renew_now")
    assert story.subscription.terms.plan == "twenty"
    assert story.until("2027-05-01").amounts_paid == [2000, 1000]
