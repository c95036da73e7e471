"""A signup whose first payment is made on a page that has yet to save a method."""

import pytest

from duely.billing.answers import Paid
from duely.billing.errors import Refused
from duely.billing.events import Answered
from tests.billing.stories import (
    DEBIT,
    SOFT,
    bounce,
    last_ticket,
    priced,
)
from tests.support.rules import PAID, Tale
from tests.support.signups import card


def first_payment_pending_with_no_method_saved():
    tale = Tale(payment_method={"gateway": "stripe"}).command("open_page")
    return tale.happen(Answered(ticket=last_ticket(tale), answer=DEBIT))


def test_a_signup_is_not_given_up_while_its_first_payment_is_at_the_bank():
    tale = first_payment_pending_with_no_method_saved().until("2027-03-10")
    paid = Paid(gateway_id="debit", saved_method=card())
    tale.happen(Answered(ticket=last_ticket(tale), answer=paid))
    assert (tale.status, tale.next_day) == ("active", "2027-04-01")


def test_a_method_given_after_the_first_payment_keeps_the_period_that_was_paid():
    tale = first_payment_pending_with_no_method_saved()
    tale.happen(Answered(ticket=last_ticket(tale), answer=PAID)).until("2027-03-05")
    assert tale.command("set_method", payment_method=card()).next_day == "2027-04-01"


def test_a_signup_whose_first_payment_fails_with_no_method_saved_is_given_up():
    tale = first_payment_pending_with_no_method_saved()
    tale.happen(Answered(ticket=last_ticket(tale), answer=SOFT)).until("2027-03-10")
    assert (tale.status, tale.subscription.end_reason) == ("cancelled", "incomplete")


def test_the_plan_cannot_change_under_a_first_payment_page_that_has_the_old_price():
    tale = Tale(payment_method={"gateway": "stripe"}).command("open_page")
    with pytest.raises(Refused, match="hosted page"):
        tale.command("change", lines=priced("400"))


def test_a_first_payment_starts_the_subscription_and_its_bounce_makes_it_past_due():
    tale = first_payment_pending_with_no_method_saved()
    assert tale.status == "active"
    assert bounce(tale).status == "past_due"


def test_a_first_payment_that_bounces_late_gets_the_whole_grace_and_no_promise_of_a_retry():
    tale = bounce(first_payment_pending_with_no_method_saved().until("2027-03-10"))
    assert tale.entries("payment.declined")[0].data["retry_at"] is None
    assert tale.until("2027-03-16").status == "past_due"
    assert tale.until("2027-03-17").status == "cancelled"


def test_a_method_given_after_the_first_payment_bounced_pays_it_and_keeps_the_anchor():
    tale = bounce(first_payment_pending_with_no_method_saved()).until("2027-03-05")
    tale.command("set_method", payment_method=card())
    assert (tale.status, tale.amounts_paid, tale.next_day) == ("active", [2000], "2027-04-01")


@pytest.mark.parametrize("has_bounced", [False, True])
def test_with_no_method_saved_renew_now_orders_nothing_for_manual_payment(has_bounced):
    tale = first_payment_pending_with_no_method_saved()
    if has_bounced:
        bounce(tale)
    with pytest.raises(Refused, match="no payment method"):
        tale.command("renew_now", cycle=1 if has_bounced else 2)


def test_with_no_method_saved_resuming_orders_nothing_for_manual_payment():
    tale = Tale(payment_method={"gateway": "stripe"}, interval="1 day").command("open_page")
    tale.happen(Answered(ticket=last_ticket(tale), answer=PAID)).command("pause")
    assert tale.until("2027-03-04").command("resume").cycle_statuses == ["paid"]
