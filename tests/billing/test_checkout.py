"""The signup's `checkout`: the order holds what was taken, and its payment is an attempt."""

import json
import re

import pytest

from duely.billing import events
from duely.billing.answers import Decline
from duely.billing.errors import InvalidInput, Refused
from duely.billing.orders.cycle import Ticket
from tests.support.processes import ROOT
from tests.support.rules import Scenario

DOCUMENTED = json.loads(
    re.search(r"```json(.*?)```", (ROOT / "docs/checkout.md").read_text(), re.S)[1]
) | {"start_at": "2027-03-01T00:00:00Z"}
PAYMENT = Ticket(cycle=1, attempt=1)
TAXED = [{"name": "Club", "unit_price": "20.00", "tax_rate": "19"}]


def took(*lines, payment_id="pi_1", **more):
    checkout = {"lines": [dict(zip(("total", "tax"), line, strict=False)) for line in lines]}
    return {"first_cycle": "paid", "checkout": checkout | {"payment_id": payment_id} | more}


def figures(order):
    return [(line.subtotal, line.discount, line.tax) for line in order.bill.lines]


def held(scenario, account):
    return sum(posting.amount for posting in scenario.journal if posting.account == account)


def test_the_order_has_what_checkout_took_and_renewals_have_the_terms_prices():
    scenario = Scenario(**DOCUMENTED)

    assert figures(scenario.orders[0]) == [(999, 100, 144), (490, 0, 78), (500, 0, 80)]
    assert [held(scenario, name) for name in ("gateway", "outside", "tax")] == [1889, 0, -302]
    assert (scenario.status, scenario.subscription.balance, scenario.charges) == ("active", 0, [])
    assert scenario.until("2027-05-02").amounts_paid == [1489, 1489]


@pytest.mark.parametrize(
    ("taken", "expected"),
    [
        (("11.90", "1.90"), (2000, 1000, 190)),
        (("29.75", "4.75"), (2500, 0, 475)),
        (("20.00",), (2000, 0, 0)),
        (("0.10", "0.02"), (2000, 1992, 2)),
        (("0",), (2000, 2000, 0)),
    ],
)
def test_any_amount_is_booked_as_it_is_and_nothing_is_carried(taken, expected):
    scenario = Scenario(lines=TAXED, **took(taken))

    assert figures(scenario.orders[0]) == [expected]
    assert held(scenario, "gateway") == scenario.orders[0].bill.total.minor
    assert scenario.until("2027-04-02").amounts_paid == [2380]


def test_shipping_and_a_fee_that_are_left_out_took_nothing_and_the_fee_is_used_up():
    extra = {"name": "Extra", "unit_price": "5.00"}
    scenario = Scenario(shipping=extra, signup_fee=extra, **took(("20.00",)))

    assert figures(scenario.orders[0]) == [(2000, 0, 0), (500, 500, 0), (500, 500, 0)]
    assert scenario.until("2027-04-02").amounts_paid == [2500]


def test_the_signups_coupon_takes_nothing_more_off_and_has_had_its_first_use():
    coupon = {"code": "HALF", "percent_off": "50", "renewals": 1}
    scenario = Scenario(coupon=coupon, **took(("15.00",)))

    assert figures(scenario.orders[0]) == [(2000, 500, 0)]
    assert scenario.until("2027-05-02").amounts_paid == [1000, 2000]


@pytest.mark.parametrize(("tax", "credited"), [("1.44", 72), ("0", 0), ("0.59", 30), ("2", 100)])
def test_unused_time_is_credited_from_what_was_really_billed(tax, credited):
    checkout = DOCUMENTED["checkout"] | {"lines": [{"total": "8.99", "tax": tax}]}
    scenario = Scenario(**DOCUMENTED | {"checkout": checkout}).until("2027-03-16T12:00:00Z")

    scenario.command("change", lines=[{"name": "Club", "unit_price": "20.00"}], when="now")

    assert figures(scenario.orders[1])[0] == (-500, -50, -credited)
    assert scenario.amounts_paid == [550]


def test_without_a_payment_id_the_money_is_outside_any_gateway():
    scenario = Scenario(**took(("15.00",), payment_id=None)).command("refund", cycle=1, amount="5")

    assert (held(scenario, "outside"), scenario.subscription.cycles[0].attempts) == (1000, [])


def test_refunds_end_with_the_subscriptions_part():
    scenario = Scenario(**DOCUMENTED).command("refund", cycle=1, line=3)

    with pytest.raises(Refused, match=r"Only 13\.89 EUR"):
        scenario.command("refund", cycle=1, amount="13.90")
    scenario.command("refund", cycle=1)

    refunds = scenario.subscription.cycles[0].refunds
    assert [(refund.attempt, refund.amount) for refund in refunds] == [(1, 500), (1, 1389)]


def test_a_returned_debit_is_retried_for_what_checkout_took():
    scenario = Scenario(**took(("15.00",), payment_total="40.00")).until("2027-03-05")
    bounce = Decline(decline_class="soft", code="insufficient_funds")

    scenario.happen(events.Reversed(ticket=PAYMENT, bounce=bounce))

    assert (scenario.status, held(scenario, "gateway")) == ("past_due", 0)
    assert (scenario.until("2027-03-07").amounts_paid, scenario.status) == ([1500], "active")


@pytest.mark.parametrize("bounce", [None, Decline(decline_class="hard", code="account_closed")])
def test_a_payment_that_is_taken_back_before_the_start_stays_owed(bounce):
    scenario = Scenario(**took(("15.00",)), signed_up_at="2027-02-01")

    scenario.happen(events.Reversed(ticket=PAYMENT, bounce=bounce)).until("2027-02-20")

    assert (scenario.status, scenario.subscription.cycles[0].owed) == ("on_hold", 1500)
    assert (scenario.command("mark_paid").status, scenario.next_day) == ("active", "2027-04-01")


def test_staff_record_a_refund_that_the_gateway_has_made_once():
    scenario = Scenario(**DOCUMENTED).command("refund", cycle=1, amount="4", gateway_id="re_1")

    assert (held(scenario, "gateway"), scenario.entries("refund.requested")) == (1489, [])
    with pytest.raises(Refused, match="re_1 is recorded already"):
        scenario.command("refund", cycle=1, amount="1", gateway_id="re_1", id="again")
    with pytest.raises(InvalidInput, match="cannot be combined with outside"):
        scenario.command("refund", cycle=1, gateway_id="re_2", outside=True)
    with pytest.raises(Refused, match="No gateway holds"):
        Scenario(first_cycle="paid").command("refund", cycle=1, gateway_id="re_2")


@pytest.mark.parametrize(
    ("signup", "cause"),
    [
        (took(("20",)) | {"first_cycle": "charge"}, "checkout: goes only with"),
        (took(("20",)) | {"payment_method": {"gateway": "manual"}}, "a manual payment has none"),
        (took(("20",), ("1",)), "checkout.lines: needs one for each of the signup's 1, and has 2"),
        (took(("20", "20")), "checkout.lines.0: tax: must be less than total"),
        (took(("-1",)), "checkout.lines.0.total: must not be negative"),
        (took(("19.999",)), "checkout.lines.0.total: EUR has 2 decimal places"),
        (took(("20",), shipping={"total": "1"}), "checkout.shipping: the signup has no shipping"),
        (took(("20",), payment_total="19.99"), "payment_total: is less than the 20.00 EUR"),
        (took(("20",), payment_id="4242424242424242"), "payment_id: looks like a card number"),
    ],
)
def test_a_checkout_that_does_not_fit_is_refused_with_its_cause(signup, cause):
    with pytest.raises(InvalidInput, match=cause):
        Scenario(**signup)
