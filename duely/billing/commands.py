"""What people can ask of a subscription. `type` is the name of each on the wire."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, StrictBool, model_validator

from duely.billing.calendar import Interval
from duely.billing.errors import InvalidInput, checked
from duely.billing.money import Amount
from duely.billing.payments.methods import PaymentMethod, Token
from duely.billing.plans.terms import Line, NewLines, Percent, Quantity
from duely.billing.subscriptions.customer import Address, Email, LocaleName
from duely.billing.subscriptions.signup import Metadata, Signup
from duely.billing.timers.clock_move import ClockMove
from duely.billing.values import MAX_CYCLE, BilledCycle, CycleNumber, Id, Moment, Text, Value

CUSTOMER = "customer"
MADE_UP_KEY = "unkeyed/"
"""Starts the ID that the client gives a command whose sender gave none."""

ChangeNumber = Annotated[int, Field(ge=0, le=MAX_CYCLE, strict=True)]


class BaseCommand(Value):
    id: Text | None = None
    """A command sent again under the same ID is carried out once, and gets the same answer."""
    actor: Text | None = None
    """Who asks, for the timeline. `customer` is held to the merchant's `customer_commands`."""

    @property
    def has_senders_key(self) -> bool:
        return self.id is not None and not self.id.startswith(MADE_UP_KEY)


class SignUp(BaseCommand):
    type: Literal["sign_up"] = "sign_up"
    signup: Signup


class RenewNow(BaseCommand):
    """Pays the next unpaid cycle early, or retries the overdue one."""

    type: Literal["renew_now"] = "renew_now"
    cycle: BilledCycle | None = None


class Pause(BaseCommand):
    """Stops billing, for good or until a date."""

    type: Literal["pause"] = "pause"
    until: Moment | None = None


class Resume(BaseCommand):
    """Ends a pause."""

    type: Literal["resume"] = "resume"


class Cancel(BaseCommand):
    """Cancels at the end of the covered period, or now; or takes a cancellation back."""

    type: Literal["cancel"] = "cancel"
    now: StrictBool = False
    undo: StrictBool = False

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.now and self.undo:
            raise ValueError("now: cannot be combined with undo")
        return self


class Skip(BaseCommand):
    """Passes over one cycle unbilled, the next one unless named."""

    type: Literal["skip"] = "skip"
    cycle: CycleNumber | None = None
    undo: StrictBool = False


class Reschedule(BaseCommand):
    """Moves the next cycle's due date, and every later one with it."""

    type: Literal["reschedule"] = "reschedule"
    cycle: CycleNumber | None = None
    to: Moment


class SetMethod(BaseCommand):
    """Replaces the payment method, and tries it at once if a cycle is overdue."""

    type: Literal["set_method"] = "set_method"
    payment_method: PaymentMethod
    replaces: tuple[Token | None, ...] | None = None
    """Acts only if the method still has one of these tokens, at the same gateway."""


class Update(BaseCommand):
    """Changes the details that are given and leaves the rest."""

    type: Literal["update"] = "update"
    name: Text | None = None
    email: Email | None = None
    locale: LocaleName | None = None
    billing_address: Address | None = None
    shipping_address: Address | None = None
    metadata: Metadata | None = None
    tax_rates: Annotated[tuple[Percent, ...], Field(max_length=100)] | None = None
    """One rate for each of the subscription's lines, in order."""
    shipping: Line | None = None


class Change(BaseCommand):
    """Changes plan, lines, quantity or interval: an upgrade now, a downgrade at period end."""

    type: Literal["change"] = "change"
    plan: Id | None = None
    lines: NewLines | None = None
    quantity: Quantity | None = None
    interval: Interval | None = None
    when: Literal["now", "period_end"] | None = None
    prorate_at: Moment | None = None
    """From a preview of the last hour, to be charged exactly what it showed."""

    @model_validator(mode="after")
    def _say_what(self) -> Self:
        if not (self.plan or self.lines or self.quantity or self.interval):
            raise ValueError("give a plan, lines, a quantity or an interval")
        if self.plan and self.lines:
            raise ValueError("lines: cannot go with plan")
        return self


class Reprice(BaseCommand):
    """Sets the price of later renewals, with notice to the customer if it rises."""

    type: Literal["reprice"] = "reprice"
    unit_prices: Annotated[tuple[Amount, ...], Field(min_length=1, max_length=100)]
    """One for each of the subscription's lines, in order."""
    plan: Id | None = None
    """Acts only if the subscription is still on this plan."""


class HandOut(BaseCommand):
    """Records that a rental's units have gone to the customer."""

    type: Literal["hand_out"] = "hand_out"


class TakeBack(BaseCommand):
    """Records that a rental's units have come back."""

    type: Literal["return"] = "return"


class MarkPaid(BaseCommand):
    """Records a payment that came outside any gateway."""

    type: Literal["mark_paid"] = "mark_paid"
    cycle: BilledCycle | None = None
    change: ChangeNumber = 0


class Waive(BaseCommand):
    """Forgives an unpaid, manual or missed cycle."""

    type: Literal["waive"] = "waive"
    cycle: BilledCycle
    change: ChangeNumber = 0


class BillMissed(BaseCommand):
    """Charges a cycle that an outage passed over."""

    type: Literal["bill_missed"] = "bill_missed"
    cycle: CycleNumber


class Settle(BaseCommand):
    """Says how an attempt ended, after staff have found out what the gateway would not tell."""

    type: Literal["settle"] = "settle"
    cycle: BilledCycle
    change: ChangeNumber = 0
    attempt: CycleNumber
    outcome: Literal["paid", "not_sent"]
    payment_id: Token | None = None


class RefundPayment(BaseCommand):
    """Returns a payment, in full unless `amount` is given."""

    type: Literal["refund"] = "refund"
    cycle: BilledCycle
    change: ChangeNumber = 0
    attempt: CycleNumber | None = None
    amount: Amount | None = None
    line: CycleNumber | None = None


class SettleRefund(BaseCommand):
    """Says how a refund ended, after staff have found out what the gateway would not tell."""

    type: Literal["settle_refund"] = "settle_refund"
    cycle: BilledCycle
    change: ChangeNumber = 0
    refund: CycleNumber
    outcome: Literal["succeeded", "failed"]


class SettleDispute(BaseCommand):
    """Says how a dispute ended, where the gateway does not."""

    type: Literal["dispute"] = "dispute"
    cycle: BilledCycle
    change: ChangeNumber = 0
    outcome: Literal["won", "lost"]


class OpenPaymentPage(BaseCommand):
    """Makes a hosted page the one open attempt of the cycle that is owed."""

    type: Literal["open_page"] = "open_page"
    cycle: BilledCycle | None = None


class Advance(BaseCommand, ClockMove):
    """Moves a test clock forward through each due instant in turn."""

    type: Literal["advance"] = "advance"


class Activate(BaseCommand):
    """Takes over the billing of an imported subscription."""

    type: Literal["activate"] = "activate"
    old_system_stopped: StrictBool = False
    """Your word that the old system bills it no more. Without that, it stays dormant."""
    include_due_soon: StrictBool = False
    """Takes it even if it is due within a day, when the old system may have queued its charge."""
    past_due: Literal["charge", "skip"] | None = None
    """What to do about a next date that has passed: bill from now, or wait for the next one."""
    payment_method: PaymentMethod | None = None
    """The method as its gateway knows it."""
    paid_until: Moment | None = None
    """How far the old system has been paid, which may have moved since the import."""


class Sync(BaseCommand):
    """Applies what waits in the inbox, and answers for the event that has this command's ID."""

    type: Literal["sync"] = "sync"


Command = (
    SignUp
    | RenewNow
    | Pause
    | Resume
    | Cancel
    | Skip
    | Reschedule
    | SetMethod
    | Update
    | Change
    | Reprice
    | HandOut
    | TakeBack
    | MarkPaid
    | Waive
    | BillMissed
    | Settle
    | RefundPayment
    | SettleRefund
    | SettleDispute
    | OpenPaymentPage
    | Advance
    | Activate
    | Sync
)

_BY_TYPE: dict[str, type[Command]] = {
    kind.model_fields["type"].default: kind for kind in get_args(Command)
}


def read_command(raw: Any) -> Command:
    if not isinstance(raw, dict):
        raise InvalidInput("the input must be one JSON object")
    name = raw.get("type")
    if not isinstance(name, str) or name not in _BY_TYPE:
        raise InvalidInput(f"type: must be one of {', '.join(_BY_TYPE)}")
    return checked(_BY_TYPE[name], raw)
