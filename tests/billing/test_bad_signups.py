from decimal import Decimal

import pytest

from duely.billing.errors import InvalidInput, checked
from duely.billing.subscriptions.signup import Signup
from tests.support.signups import card, signup


def line(**changes):
    return {"lines": [{"name": "Membership", "unit_price": "20.00"} | changes]}


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"currency": "EURO"}, "currency"),
        ({"timezone": "Europe/Atlantis"}, "timezone"),
        ({"timezone": "../../etc/passwd"}, "timezone"),
        ({"colour": "blue"}, "colour"),
        ({"interval": "0 months"}, "interval"),
        ({"interval": "1.5 months"}, "interval"),
        ({"interval": "5000 years"}, "interval"),
        ({"interval": None}, "interval"),
        ({"first_cycle": None}, "first_cycle"),
        ({"first_cycle": "paid", "trial_days": 7}, "first_cycle"),
        ({"id": "a/cycle/1"}, "id"),
        ({"start_at": "2027-03-01T09:00:00"}, "start_at"),
        ({"start_at": 20270301}, "start_at"),
        ({"start_at": Decimal("1800000000.5")}, "start_at"),
        ({"start_at": "9999-03-01T09:00:00Z"}, "start_at"),
        ({"lines": []}, "lines"),
        (line(unit_price="-1.00"), "lines.0.unit_price"),
        (line(unit_price="19.999"), "lines.0.unit_price"),
        (line(unit_price="19,99"), "lines.0.unit_price"),
        (line(unit_price="NaN"), "lines.0.unit_price"),
        (line(unit_price="1e999999"), "lines.0.unit_price"),
        (line(unit_price=True), "lines.0.unit_price"),
        (line(unit_price="80.5") | {"currency": "JPY"}, "lines.0.unit_price"),
        (line(quantity=0), "lines.0.quantity"),
        (line(name="two\nlines"), "lines.0.name"),
        (line(name="nul\0"), "lines.0.name"),
        (
            {"customer": {"id": "ada", "email": "ada@example.com, eve@example.com"}},
            "customer.email",
        ),
    ],
)
def test_the_message_names_the_field(changes, field):
    with pytest.raises(InvalidInput) as refusal:
        checked(Signup, signup(**changes))
    assert refusal.value.message.startswith(f"{field}: ")


@pytest.mark.parametrize("number", ["4242424242424242", "4242 4242 4242 4242", "3782-822463-10005"])
def test_a_card_number_is_refused_and_not_repeated(number):
    with pytest.raises(InvalidInput, match=r"payment_method\.token: looks like a card") as refusal:
        checked(Signup, signup(payment_method=card(number)))
    assert number[:4] not in refusal.value.message
