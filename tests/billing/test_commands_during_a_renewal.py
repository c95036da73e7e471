import pytest

from duely.billing.errors import Refused
from tests.support.rules import PAID, Scenario


def test_a_price_that_is_being_charged_is_the_one_that_a_new_price_follows():
    story = Scenario(PAID, PAID, None).until("2027-03-10").command("reprice", unit_prices=["50"])
    story.until("2027-05-01").command("reprice", unit_prices=["30"]).answer(PAID)

    assert story.until("2027-06-02").amounts_paid == [2000, 2000, 5000, 3000]


def test_a_hosted_signup_whose_first_cycle_is_skipped_has_nothing_to_pay():
    story = Scenario(payment_method={"gateway": "stripe"}).command("skip")

    with pytest.raises(Refused, match="Nothing is owed"):
        story.command("open_page")
