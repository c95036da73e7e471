"""Carrying out one refund, with the care of a charge: any line may be the last to run."""

from datetime import timedelta

import structlog
from pydantic import TypeAdapter

from duely import real_time
from duely.billing.answers import RefundStatus, Unknown
from duely.billing.effects import AlertKind, SendRefund
from duely.billing.events import RefundReported
from duely.billing.money import Money
from duely.billing.payments.outcomes import ALERT_AFTER
from duely.billing.payments.refunds import unknown_refund_key
from duely.gateways.protocol import Gateway, RefundAnswer, RefundRequest, TryLater
from duely.ledger import outbox, refund_sends, sends
from duely.ledger.outbox import Leased
from duely.ledger.refund_sends import RefundSending
from duely.ledger.sends import Sending
from duely.operations.outbox.relay import Channel, NotYet
from duely.operations.payments.charge import key_still_holds
from duely.operations.payments.payment_alerts import alert_once
from duely.operations.services import Services
from duely.operations.subscriptions.checkouts import unplaced_refund
from duely.operations.subscriptions.send_command import post_event

LONGEST_WAIT = timedelta(hours=1)

_ORDER = TypeAdapter(SendRefund)

log = structlog.get_logger()


async def _deliver(services: Services, message: Leased) -> None:
    """The message stays in the outbox, and so comes back as a poll, until the refund has ended."""
    id, order = message.subscription_id or "", _ORDER.validate_python(message.payload)
    payment = await sends.by_ticket(services.ledger, id, order.ticket)
    refunds = await refund_sends.of_payment(services.ledger, id, order.ticket)
    sending = next(each for each in refunds if each.refund.number == order.refund)
    if payment is None or sending.refund.status is not RefundStatus.PENDING:
        return

    answer = await _ask(services, payment, sending)
    shown = answer.amount if isinstance(answer, RefundAnswer) else None
    if shown and not shown.can_replace(payment.amount):
        answer = Unknown(reason=f"the gateway shows {shown}, which cannot be booked")
    if isinstance(answer, RefundAnswer):
        await _report(services, payment, sending, answer)
        if answer.status is not RefundStatus.PENDING:
            return
    age = real_time.now() - sending.opened_at
    if isinstance(answer, RefundAnswer) or sending.refund.gateway_id:
        reason, patience = "it is pending", timedelta(services.settings.billing.pending_debit_days)
    else:
        reason, patience = answer.reason, ALERT_AFTER
    # A first try can be late through no fault of the gateway's, as when the workers were down.
    if age >= patience and message.tries > 1:
        await _alert(services, payment, sending, reason)
    raise NotYet(reason, min(max(age / 2, timedelta(seconds=0.5)), LONGEST_WAIT))


async def _ask(
    services: Services, payment: Sending, sending: RefundSending
) -> RefundAnswer | Unknown:
    attempt = payment.attempt
    if attempt.reversal and not sending.sends:
        return RefundAnswer(status=RefundStatus.FAILED, reason="the payment was taken back")
    gateway = services.gateways.get(attempt.method.gateway)
    if gateway is None:
        return Unknown(reason=f"{attempt.method.gateway} is not configured")
    request = RefundRequest(
        reference=sending.reference,
        subscription=sending.subscription,
        payment_id=attempt.payment_id or "",
        amount=_amount(payment, sending),
    )
    try:
        # Even before a first send: a restored ledger may have forgotten that this one was made.
        found = await gateway.look_up_refund(request)
        may_resend = key_still_holds(gateway, sending.first_sent_at, sending.account)
        if isinstance(found, RefundAnswer):
            return found
        if sending.sends and not (sending.refund.is_unanswered and may_resend):
            return found
        if not sending.sends and await _may_be_made_already(services, payment):
            return Unknown(reason="a refund from outside may be the same, so it is not sent yet")
        return await _send(services, gateway, sending, request)
    except TryLater as error:
        return Unknown(reason=f"the gateway is busy, out of reach or refuses the key: {error}")


async def _may_be_made_already(services: Services, payment: Sending) -> bool:
    if not payment.attempt.checkout_total:
        return False
    async with services.ledger.reading() as connection:
        return await unplaced_refund(connection, payment.subscription) is not None


async def _send(
    services: Services, gateway: Gateway, sending: RefundSending, request: RefundRequest
) -> RefundAnswer | Unknown:
    if not await refund_sends.count_send(services.ledger, sending, gateway.account):
        return Unknown(reason="the refund changed while it was being prepared")
    try:
        answer = await gateway.refund(request)
    except TryLater:
        await refund_sends.uncount_send(services.ledger, sending)
        raise
    is_turned_away = (
        isinstance(answer, RefundAnswer)
        and answer.status is RefundStatus.FAILED
        and answer.gateway_id is None
    )
    if is_turned_away and sending.sends:
        return Unknown(reason="a resend was turned away, which says nothing of the first send")
    return answer


async def _report(
    services: Services, payment: Sending, sending: RefundSending, answer: RefundAnswer
) -> None:
    refund, id = sending.refund, payment.subscription
    if (answer.status, answer.gateway_id) == (refund.status, refund.gateway_id):
        return
    if answer.status is RefundStatus.FAILED:
        log.warning("a refund failed", subscription=id, refund=refund.number, cause=answer.in_words)
    # The refund that would take this one's place is not polled, so that waits for its end.
    shown = answer.amount if answer.status is RefundStatus.SUCCEEDED else None
    event = RefundReported(
        ticket=payment.ticket,
        refund=refund.number,
        gateway_id=answer.gateway_id,
        amount=shown.minor if shown else refund.amount,
        status=answer.status,
    )
    event_id = f"refund/{sending.reference}/{answer.status}"
    await post_event(services, id, event_id, event, payment.attempt.method.gateway)


async def _alert(services: Services, payment: Sending, sending: RefundSending, reason: str) -> None:
    message = (
        f"Refund {sending.refund.number} of {payment.ticket.label} ({_amount(payment, sending)}) "
        f"is unconfirmed: {reason}. Look at payment {payment.attempt.payment_id} in the "
        "gateway's dashboard, and settle the refund."
    )
    key = unknown_refund_key(payment.subscription, payment.ticket, sending.refund.number)
    await alert_once(services, payment, AlertKind.UNKNOWN_REFUND, key, message)


def _amount(payment: Sending, sending: RefundSending) -> Money:
    return Money(minor=sending.refund.amount, currency=payment.amount.currency)


REFUNDS = Channel(outbox.REFUND, _deliver, at_once=10, timeout=timedelta(seconds=90))
