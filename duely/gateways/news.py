"""What a gateway tells us unasked. It may come twice, late, early, or be about someone else."""

from typing import Annotated, Literal

from pydantic import Field

from duely.billing.answers import Decline, RefundStatus, TaggedAnswer
from duely.billing.money import Money
from duely.billing.payments.methods import Card, PaymentMethod
from duely.billing.values import Value

DisputeOutcome = Literal["won", "lost"]


class _News(Value):
    id: str
    """The same for every delivery of this piece of news."""


class _AboutPayment(_News):
    reference: str | None = None
    """Our reference for the charge or page. News with it can overtake the API's reply."""
    payment_id: str | None = None
    """The gateway's ID of the payment."""


class PaymentChanged(_AboutPayment):
    kind: Literal["payment"] = "payment"
    answer: TaggedAnswer | None = None
    """None where the webhook is only a hint and the payment or page must be read."""
    amount: Money | None = None


class PaymentReversed(_AboutPayment):
    kind: Literal["reversal"] = "reversal"
    bounce: Decline | None = None
    """Why the bank returned a debit. None where the customer disputed or reclaimed it."""
    cause: str | None = None
    """The gateway's code, where it was the gateway or staff that undid the payment."""
    dispute_id: str | None = None
    """The gateway's ID of the dispute, where it has one."""


class DisputeClosed(_AboutPayment):
    """Never of an inquiry or a bounce. A later ruling can repeat or overturn it."""

    kind: Literal["dispute_closed"] = "dispute_closed"
    outcome: DisputeOutcome
    dispute_id: str | None = None


class RefundChanged(_AboutPayment):
    kind: Literal["refund"] = "refund"
    refund_id: str
    refund_reference: str | None = None
    """Ours. A refund made in the gateway's dashboard has none, or one that we do not know."""
    amount: Money
    status: RefundStatus


class MethodSaved(_AboutPayment):
    """A page's token, told apart from its payment. It does not say that the payment succeeded."""

    kind: Literal["method_saved"] = "method_saved"
    method: PaymentMethod


class MethodUpdated(_News):
    kind: Literal["method_updated"] = "method_updated"
    token: str
    card: Card | None = None


class MethodRevoked(_News):
    kind: Literal["method_revoked"] = "method_revoked"
    token: str
    mandate: str | None = None
    """Set if only this mandate has ended, of several that the method can have."""


MoneyBack = PaymentReversed | DisputeClosed | RefundChanged

News = Annotated[
    PaymentChanged
    | PaymentReversed
    | DisputeClosed
    | RefundChanged
    | MethodSaved
    | MethodUpdated
    | MethodRevoked,
    Field(discriminator="kind"),
]
