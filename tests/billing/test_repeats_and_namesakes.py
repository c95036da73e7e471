import pytest

from duely.billing.errors import Refused
from tests.billing.stories import booked, dispute
from tests.support.rules import PAID, Scenario

FEE = {"name": "Set-up", "unit_price": "80"}


@pytest.mark.parametrize("how", [{"amount": "5"}, {"amount": "5", "line": 2}])
def test_a_refund_that_comes_twice_without_a_key_is_refused(how):
    story = Scenario(signup_fee=FEE).command("refund", cycle=1, attempt=1, **how)

    with pytest.raises(Refused, match="refunded already"):
        story.command("refund", cycle=1, attempt=1, **how)


def test_the_same_amount_off_another_line_is_another_refund():
    story = Scenario(signup_fee=FEE).command("refund", cycle=1, amount="5", line=1)
    story.command("refund", cycle=1, amount="5", line=2)

    assert [refund.line for refund in story.subscription.cycle(1).refunds] == [1, 2]


def test_a_renamed_line_keeps_the_quantity_and_tax_of_the_one_with_its_sku():
    seats = {"name": "Seats", "sku": "S", "unit_price": "10", "quantity": 3, "tax_rate": "19"}
    book = {"name": "Book", "sku": "B", "unit_price": "5", "tax_rate": "7"}
    renamed = {"name": "Users", "sku": "S", "unit_price": "10"}
    story = Scenario(lines=[seats, book]).command("change", lines=[renamed]).until("2027-04-02")

    assert story.amounts_paid == [4105, 3570]


def test_a_dispute_that_overtakes_the_answer_to_its_charge_books_the_payment_first():
    story = dispute(Scenario(PAID, None).until("2027-04-01"))

    assert (story.status, len(story.orders), story.subscription.owed) == ("on_hold", 2, 2000)
    assert booked(story, "gateway") == 2000
