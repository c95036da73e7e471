"""Whom a gateway's news concerns, where one payment at a shop's checkout was for more."""

from duely.billing.effects import AlertKind
from duely.billing.payments.sharing import Part, shared_refund_key, shares_of
from duely.gateways.news import RefundChanged
from duely.ledger import checkouts, sends, timeline
from duely.ledger.sends import Sending
from duely.operations.payments.payment_alerts import alert_once
from duely.operations.services import Services


class SharedPayment:
    """A charge of Duely's own has no parts: all news of it is for its one subscription."""

    def __init__(self, sendings: dict[str, Sending], parts: dict[str, Part]) -> None:
        self.sendings, self._parts = sendings, parts

    @classmethod
    async def of(cls, services: Services, payment: Sending) -> "SharedPayment":
        if not payment.attempt.checkout_total:
            return cls({payment.subscription: payment}, {})
        async with services.ledger.snapshot() as connection:
            parts = await checkouts.parts_of(connection, payment.attempt)
        found = [await sends.by_ticket(services.ledger, id, payment.ticket) for id in parts]
        return cls({each.subscription: each for each in found if each}, parts)

    def shares(self, news: RefundChanged) -> dict[str, int]:
        if not self._parts:
            return dict.fromkeys(self.sendings, news.amount.minor)
        return shares_of(news.refund_id, news.refund_reference, news.amount.minor, self._parts)

    def awaits_a_reply(self) -> bool:
        return any(r.is_unanswered for part in self._parts.values() for r in part.refunds.values())

    async def put_before_staff(self, services: Services, news: RefundChanged) -> None:
        """For each subscription that may have a share, and has none booked."""
        placed = self.shares(news)
        for id, payment in self.sendings.items():
            if id not in placed and self._parts[id].left_before(news.refund_id) > 0:
                message = (
                    f"{payment.attempt.method.gateway} has refunded {news.amount} of payment "
                    f"{payment.attempt.payment_id}, as {news.refund_id}. This subscription has "
                    f"{payment.amount} of its {payment.whole}, and Duely cannot tell what the "
                    "refund was for. Record this subscription's share, or dismiss this if it has "
                    "none. Until then, Duely sends no refund of this order."
                )
                key = shared_refund_key(id, news.refund_id)
                await alert_once(services, payment, AlertKind.SHARED_REFUND, key, message)

    async def withdraw_from_staff(self, services: Services, news: RefundChanged) -> None:
        for id in self._parts:
            async with services.ledger.statement() as connection:
                await timeline.clear_alert(connection, shared_refund_key(id, news.refund_id))
