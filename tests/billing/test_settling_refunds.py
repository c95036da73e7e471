"""Staff say how a refund ended, and the gateway may yet have its own word on it."""

import pytest

from duely.billing.errors import Refused
from duely.billing.events import RefundReported
from duely.billing.orders.cycle import Ticket
from tests.support.rules import Scenario


def news(status, refund=1):
    ticket = Ticket(cycle=1, attempt=1)
    return RefundReported(
        ticket=ticket, refund=refund, gateway_id="re_1", amount=2000, status=status
    )


def settled(scenario, outcome, refund=1):
    return scenario.command("settle_refund", cycle=1, refund=refund, outcome=outcome)


def statuses(scenario):
    return [refund.status for refund in scenario.subscription.cycles[0].refunds]


@pytest.mark.parametrize("refund", [1, 2])
def test_only_a_pending_refund_can_be_settled_even_after_the_end(refund):
    scenario = Scenario().command("refund", cycle=1).command("cancel", now=True)
    assert statuses(settled(scenario, "succeeded")) == ["succeeded"]
    with pytest.raises(Refused, match=f"no pending refund {refund}"):
        settled(scenario, "failed", refund)


@pytest.mark.parametrize("our_number", [1, None])
@pytest.mark.parametrize("status", ["succeeded", "failed"])
def test_the_gateway_has_the_last_word_on_a_refund_settled_as_made(our_number, status):
    scenario = settled(Scenario().command("refund", cycle=1), "succeeded")
    assert statuses(scenario.happen(news(status, our_number))) == [status]


@pytest.mark.parametrize("was_accepted", [False, True])
def test_a_refund_settled_as_failed_and_made_after_all_is_recorded(was_accepted):
    scenario = Scenario().command("refund", cycle=1)
    if was_accepted:
        scenario.happen(news("pending"))
    settled(scenario, "failed").happen(news("succeeded")).happen(news("succeeded"))
    assert statuses(scenario) == ["failed", "succeeded"]


def test_staff_are_told_when_a_refund_is_made_after_all_though_it_was_asked_for_again():
    scenario = settled(Scenario().command("refund", cycle=1), "failed").command("refund", cycle=1)
    assert scenario.happen(news("succeeded")).alerts == ["refund_failed", "wrong_amount"]
