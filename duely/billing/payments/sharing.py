"""One payment at a shop's checkout can be for several subscriptions, and for other goods."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from duely.billing.effects import AlertKind
from duely.billing.errors import Refused
from duely.billing.money import Money
from duely.billing.orders.cycle import Attempt, Refund


class Part(NamedTuple):
    """What one subscription has of a payment."""

    attempt: Attempt
    currency: str
    refunds: Mapping[str, Refund]
    """By our reference."""

    @property
    def whole(self) -> Money:
        return Money(minor=self.attempt.whole_amount, currency=self.currency)

    def left_before(self, refund_id: str) -> int:
        """A refund without an ID may not have reached the gateway, or may be this very one."""
        made = (r for r in self.refunds.values() if r.gateway_id not in (None, refund_id))
        return self.attempt.amount - sum(refund.amount for refund in made if refund.stands)


def require_room(new: Part, others: Collection[Part]) -> None:
    if objection := _objection(new, others):
        raise Refused("payment_taken", f"Payment {new.attempt.payment_id} {objection}")


def _objection(new: Part, others: Collection[Part]) -> str | None:
    for other in others:
        if other.attempt.checkout_total is None:
            return "is one of Duely's own charges"
        if other.whole != new.whole:
            return f"is {other.whole} in another signup. Give each the same payment_total."
        if other.attempt.reversal or any(
            refund.stands and refund.origin != "duely" for refund in other.refunds.values()
        ):
            return "has since been refunded or taken back, and that may include this part"
    left = new.whole.minor - sum(other.attempt.amount for other in others)
    if new.attempt.amount > left:
        money = Money(minor=left, currency=new.currency)
        return f"is {new.whole}, of which other subscriptions leave only {money}"
    return None


def shares_of(
    refund_id: str, reference: str | None, amount: int, parts: Mapping[str, Part]
) -> dict[str, int]:
    """The shares that are certain, of a refund that the gateway reports. Staff place the rest."""
    booked = {}
    for id, part in parts.items():
        for ours, refund in part.refunds.items():
            if ours == reference or (refund.gateway_id, refund.origin) == (refund_id, "duely"):
                return {id: amount}
            if refund.gateway_id == refund_id:
                booked[id] = refund.amount
    lefts = {id: left for id, part in parts.items() if (left := part.left_before(refund_id)) > 0}
    whole = max(part.whole.minor for part in parts.values())
    for_goods = whole - sum(part.attempt.amount for part in parts.values())
    if amount == for_goods + sum(lefts.values()):
        return lefts | booked
    if len(lefts) == 1 and not for_goods and amount <= sum(lefts.values()):
        return dict.fromkeys(lefts, amount)
    return booked


def shared_refund_key(subscription: str, refund_id: str) -> str:
    return f"{AlertKind.SHARED_REFUND}/{subscription}/{refund_id}"
