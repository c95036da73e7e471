"""What one subscription's rules cannot see of a checkout's payment: its other parts and news."""

from pydantic import TypeAdapter

from duely.billing.answers import RefundStatus
from duely.billing.commands import RefundPayment
from duely.billing.effects import AlertKind
from duely.billing.errors import Refused
from duely.billing.orders.cycle import Attempt, Cycle, Refund
from duely.billing.payments.sharing import Part, require_room, shared_refund_key
from duely.billing.subscriptions.subscription import Subscription
from duely.gateways.news import MoneyBack, RefundChanged
from duely.ledger import alerts, checkouts, outbox, payment_news
from duely.ledger.engine import AsyncConnection

_NEWS = TypeAdapter(list[MoneyBack])


async def claim_part(connection: AsyncConnection, new: Subscription, *, is_redone: bool) -> None:
    if not (payment := _payment_of(new.cycle(1))):
        return
    if not is_redone:
        others = await _other_parts(connection, new.id, payment)
        require_room(Part(payment, new.terms.currency, {}), others.values())
    # Read after the commit, so that news which comes meanwhile finds this part or is found.
    payload = {"gateway": payment.method.gateway, "payment_id": payment.payment_id}
    await outbox.add(connection, [outbox.Outgoing(outbox.EARLIER_NEWS, new.id, payload)])


async def news_about(
    connection: AsyncConnection, gateway: str, payment_id: str | None
) -> list[MoneyBack]:
    return _NEWS.validate_python(await payment_news.about(connection, gateway, payment_id))


async def unplaced_refund(connection: AsyncConnection, id: str) -> str | None:
    """The gateway's ID of a refund from outside, of which this subscription may have a share."""
    for alert in await alerts.open_of(connection, id):
        if alert.kind == AlertKind.SHARED_REFUND:
            return alert.key.removeprefix(shared_refund_key(id, ""))
    return None


async def check_refund(
    connection: AsyncConnection, after: Subscription, command: RefundPayment
) -> None:
    """Of a refund that the rules have just granted."""
    cycle = after.cycle(command.cycle, command.change)
    if not (cycle and (payment := _payment_of(cycle))):
        return
    if command.gateway_id:
        await _check_share(connection, after, payment, cycle.refunds[-1])
    elif refund_id := await unplaced_refund(connection, after.id):
        message = (
            f"Refund {refund_id} was made outside Duely, and may be for this subscription. "
            "Record its share or dismiss its alert first."
        )
        raise Refused("refund_unplaced", message)


async def _check_share(
    connection: AsyncConnection, subscription: Subscription, payment: Attempt, share: Refund
) -> None:
    refund_id, placed = share.gateway_id, 0
    for id, part in (await _other_parts(connection, subscription.id, payment)).items():
        for refund in part.refunds.values():
            if refund.gateway_id == refund_id and refund.origin == "duely":
                raise Refused("already_refunded", f"Refund {refund_id} is Duely's own, for {id}")
            if refund.gateway_id == refund_id:
                placed += refund.amount
    for news in await news_about(connection, payment.method.gateway, payment.payment_id):
        if not (isinstance(news, RefundChanged) and news.refund_id == refund_id):
            continue
        if news.status is RefundStatus.FAILED:
            raise Refused("nothing_to_refund", f"Refund {refund_id} has failed")
        if share.amount > (left := max(news.amount.minor - placed, 0)):
            message = f"Only {subscription.money(left)} of refund {refund_id} is left to record"
            raise Refused("refund_too_large", message)


def _payment_of(cycle: Cycle | None) -> Attempt | None:
    first = cycle.attempt(1) if cycle else None
    return first if first and first.checkout_total else None


async def _other_parts(connection: AsyncConnection, id: str, payment: Attempt) -> dict[str, Part]:
    parts = await checkouts.lock_parts(connection, payment)
    return {other: part for other, part in parts.items() if other != id}
