"""A subscription's saved method: replaced, updated by its issuer, or revoked."""

from duely.billing.answers import Decline, DeclineClass
from duely.billing.commands import SetMethod
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused
from duely.billing.events import CardUpdated, MandateRevoked
from duely.billing.orders import opening, renewal
from duely.billing.payments import attempts
from duely.billing.payments.methods import PaymentMethod
from duely.billing.subscriptions import ending, starting
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.unit_of_work import UnitOfWork

_REVOKED = Decline(decline_class=DeclineClass.REVOKED, code="mandate_revoked")


def set_method(work: UnitOfWork, command: SetMethod) -> None:
    subscription, method = work.subscription, command.payment_method
    if method.is_missing:
        raise InvalidInput("payment_method.token: give the gateway's token for the saved method")
    work.context.check_chargeable(method, opening.next_bill(work).total)
    is_same = method.same_as(subscription.method)
    if not is_same and _is_superseded(command, subscription.method):
        raise Refused("superseded", "Another payment method has been set since this one was chosen")
    is_reissued = is_same and method.card not in (None, subscription.method.card)
    keeps_mandate = method.mandate in (None, subscription.method.mandate)
    if (bar := subscription.barred.get(method.token or "")) and not is_reissued:
        is_revoked = bar.decline_class is DeclineClass.REVOKED
        is_granted_anew = is_revoked and is_same and not keeps_mandate
        if not (is_granted_anew or _answers_bar(subscription, method, bar)):
            message = f"This payment method was declined for good ({bar.code}); set another"
            raise Refused("method_barred", message)
    keeps_customer = method.customer == subscription.method.customer
    is_mended = bar or is_reissued or method.corrects(subscription.method)
    if is_same and keeps_mandate and keeps_customer and not is_mended:
        return
    attempts.require_no_first_payment_under_way(work)
    if subscription.method.is_missing and not subscription.dormant:
        starting.start_no_earlier_than_now(work)
    adopt(work, method)
    _try_at_once(work)
    starting.start_if_reached(work)


def adopt(work: UnitOfWork, method: PaymentMethod) -> None:
    subscription, is_first = work.subscription, work.subscription.method.is_missing
    subscription.method, subscription.method_is_newer_than_page = method, True
    subscription.barred.pop(method.token or "", None)
    how = "manual payment" if method.is_manual else f"a method saved at {method.gateway}"
    work.note(Kind.METHOD_CHANGED, f"Now paying by {how}", gateway=method.gateway, first=is_first)
    if subscription.cancelling == "revoked":
        subscription.ending = None
        work.note(Kind.UPDATED, "Cancellation undone by the new payment method")


def card_updated(work: UnitOfWork, event: CardUpdated) -> None:
    subscription, method = work.subscription, work.subscription.method
    if subscription.has_ended or method.token != event.token:
        return
    if event.card is not None and event.card == method.card:
        return
    subscription.method = method.model_copy(update={"card": event.card})
    work.note(Kind.METHOD_CHANGED, "The issuer updated the card", gateway=method.gateway)
    numbers = {card.last4 for card in (method.card, event.card) if card and card.last4}
    bar = subscription.barred.get(event.token)
    # A card that was reported stolen stays barred until it is known to have a new number.
    if (
        bar
        and bar.decline_class is DeclineClass.HARD
        and (len(numbers) == 2 or not bar.never_retry)
    ):
        del subscription.barred[event.token]
        if subscription.has_started:
            _try_at_once(work)


def mandate_revoked(work: UnitOfWork, event: MandateRevoked) -> None:
    subscription = work.subscription
    if subscription.method.token != event.token:
        return
    if event.mandate and subscription.method.mandate not in (None, event.mandate):
        return
    subscription.barred[event.token] = _REVOKED
    if subscription.arrears:
        ending.end(work, "revoked")
    elif not subscription.has_ended:
        ending.cancel_at_period_end(work, "revoked")


def _answers_bar(subscription: Subscription, method: PaymentMethod, bar: Decline) -> bool:
    if not bar.may_be_corrected:
        return False
    tried = (attempt for cycle in subscription.cycles for attempt in cycle.attempts)
    refused = [subscription.method, *(each.method for each in tried if each.decline == bar)]
    last = next((each for each in reversed(refused) if each.same_as(method)), None)
    return last is not None and method.corrects(last)


def _is_superseded(command: SetMethod, current: PaymentMethod) -> bool:
    if command.replaces is None:
        return False
    return (
        current.gateway != command.payment_method.gateway or current.token not in command.replaces
    )


def _try_at_once(work: UnitOfWork) -> None:
    subscription = work.subscription
    cycle = subscription.overdue_cycle
    if cycle is None:
        renewal.renew_if_due(work, "request")
    elif cycle.is_collectable and not subscription.dormant:
        if not subscription.collection:
            renewal.retry(work, cycle, "request")
        elif cycle.dunning:
            cycle.dunning.retry_at = work.now
