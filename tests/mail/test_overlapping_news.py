"""News of one payment is not lost behind that of another."""

from duely.billing.answers import RefundStatus
from duely.billing.events import RefundReported
from duely.billing.forecast import forecast
from duely.operations.notifications.mail_promises import promise_of
from duely.operations.outbox.mail import Queued
from duely.web.console.buttons import refunds_again
from duely.web.customer.refunds import refunded
from tests.billing.stories import bounce, dispute
from tests.support.rules import Scenario


def promised(story, name, cycle, **data):
    ahead = forecast(story.subscription, story.context, story.now)
    mail = Queued(id="1", name=name, at=story.now, cycle=cycle, data=data)
    return promise_of(mail, ahead, story.subscription.cycle(cycle))


def test_each_of_two_returned_debits_gets_its_failure_mail():
    story = bounce(Scenario().until("2027-04-02"), cycle=0)
    bounce(story.until("2027-04-02T12:00:00Z"), cycle=1)

    for cycle in story.subscription.cycles:
        promise = promised(story, "payment_failed", cycle.number)
        assert promise.data["retry_at"] == cycle.dunning.retry_at


def test_the_console_the_portal_and_mail_agree_on_what_a_failed_refund_has_left():
    def refund(amount):
        story.command("refund", cycle=1, amount=amount, id=f"key-{len(story.effects)}")

    def told():
        cycle = story.subscription.cycle(1)
        remedies = [button.label for button in refunds_again("sub", cycle)]
        return remedies, refunded(cycle).failed, bool(promised(story, "refund_failed", 1, refund=1))

    story = Scenario()
    refund("5.00")
    refund("5.00")
    ticket = story.subscription.cycle(1).ticket(story.subscription.cycle(1).attempts[0])
    failed = {"refund": 1, "gateway_id": None, "amount": 500, "status": RefundStatus.FAILED}
    story.happen(RefundReported(ticket=ticket, **failed))
    assert told() == (["Refund €5.00 again"], 500, True)

    refund("2.00")
    assert told() == (["Refund €3.00 again"], 300, True)

    dispute(story)
    assert told() == ([], 0, False)
