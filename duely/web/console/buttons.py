"""A button is a small form. These are the ones that act on one cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from duely.billing import commands
from duely.billing.books.credits import left_of
from duely.billing.money import to_major
from duely.billing.orders.cycle import Cycle, Ticket
from duely.billing.payments.refunds import refundable
from duely.ledger.shop_orders import UnsentRefund
from duely.web.console.rendering import money


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    type: Literal["text", "email", "number", "datetime-local"] = "text"
    value: object = None
    required: bool = True
    choices: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Button:
    label: str
    path: str
    """Under the console's own."""
    hidden: dict[str, Any] = field(default_factory=dict)
    explains: str | None = None
    """Shown with the inputs before anything is sent. Without it, one click acts."""
    inputs: tuple[Input, ...] = ()
    tone: Literal["plain", "primary", "danger"] = "plain"
    method: Literal["post", "get"] = "post"


def command_path(id: str, kind: type[commands.Command]) -> str:
    return f"/subscriptions/{id}/commands/{kind.wire_name()}"


def command_button(id: str, label: str, command: commands.Command, **looks: Any) -> Button:
    """An input replaces the command's field of the same name."""
    typed = {each.name for each in looks.get("inputs", ())}
    hidden = command.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude=typed)
    return Button(label, command_path(id, type(command)), hidden, **looks)


def mark_paid(id: str, ticket: Ticket) -> tuple[commands.Command, Button]:
    command = commands.MarkPaid(cycle=ticket.cycle, change=ticket.change)
    explains = f"Records that {ticket.label} was paid outside any gateway. Nothing is charged."
    return command, command_button(id, f"Mark {ticket.label} paid", command, explains=explains)


def waive(id: str, ticket: Ticket) -> tuple[commands.Command, Button]:
    command = commands.Waive(cycle=ticket.cycle, change=ticket.change)
    explains = f"Forgives {ticket.label}. It will never be charged."
    return command, command_button(id, f"Waive {ticket.label}", command, explains=explains)


def bill_missed(id: str, ticket: Ticket) -> tuple[commands.Command, Button]:
    command = commands.BillMissed(cycle=ticket.cycle)
    explains = f"Charges the saved payment method now for {ticket.label}, which has passed."
    return command, command_button(id, f"Bill {ticket.label}", command, explains=explains)


def settle(id: str, ticket: Ticket, attempt: int) -> Iterator[Button]:
    paid = commands.Settle(
        cycle=ticket.cycle, change=ticket.change, attempt=attempt, outcome="paid"
    )
    yield command_button(
        id,
        "It was paid",
        paid,
        explains=f"Only if the gateway's dashboard shows a payment for {ticket.label}.",
        inputs=(
            Input("payment_id", "The gateway's ID of the payment", required=False),
            Input("amount", "Its amount, if not what Duely asked for", required=False),
        ),
    )
    yield command_button(
        id,
        "No money moved",
        paid.model_copy(update={"outcome": "not_sent"}),
        explains=f"Only if the gateway's dashboard shows that attempt {attempt} took nothing and "
        f"never will. Duely may then charge {ticket.label} again.",
        tone="danger",
    )


def settle_refund(id: str, ticket: Ticket, refund: int) -> Iterator[Button]:
    made = commands.SettleRefund(
        cycle=ticket.cycle, change=ticket.change, refund=refund, outcome="succeeded"
    )
    yield command_button(
        id, "It was refunded", made, explains="Only if the gateway's dashboard shows this refund."
    )
    yield command_button(
        id,
        "No money went back",
        made.model_copy(update={"outcome": "failed"}),
        explains="Only if the gateway's dashboard shows that this refund was not made and never "
        "will be. You can then ask for it again.",
        tone="danger",
    )


def end_dispute(id: str, cycle: Cycle) -> Iterator[Button]:
    """A win can follow a loss."""
    stages = {attempt.dispute.status for attempt in cycle.attempts if attempt.dispute}
    won = commands.SettleDispute(cycle=cycle.number, change=cycle.change, outcome="won")
    if stages & {"open", "lost"}:
        explains = "Only if the gateway has given the money back. Its payment then stands again."
        yield command_button(id, "Dispute won", won, explains=explains)
    if "open" in stages:
        explains = "The order stays owed, and is never charged again."
        lost = won.model_copy(update={"outcome": "lost"})
        yield command_button(id, "Dispute lost", lost, explains=explains)


_WAYS_BACK = {"": "Through the gateway", "True": "On record only: it goes back another way"}


def record_share(id: str, cycle: Cycle, refund_id: str) -> Button:
    """Of a refund that the gateway made of the checkout's payment."""
    button = command_button(
        id,
        "Record its share",
        commands.RefundPayment(cycle=cycle.number, attempt=1, gateway_id=refund_id),
        explains=f"Books part of refund {refund_id} on this subscription. Nothing is sent.",
        inputs=(Input("amount", f"Amount in {cycle.bill.currency}"),),
    )
    button.hidden["refunds_seen"] = len(cycle.refunds)
    return button


def shop_refund(id: str, cycle: Cycle, unsent: UnsentRefund) -> Iterator[Button]:
    attempt, amount = unsent["attempt"], unsent["amount"]
    currency, shown = cycle.bill.currency, money(amount, cycle.bill.currency)
    refund = commands.RefundPayment(
        cycle=cycle.number, change=cycle.change, attempt=attempt, amount=to_major(amount, currency)
    )
    send = command_button(
        id,
        f"Send the refund of {shown}",
        refund,
        explains=f"Returns {shown} through the gateway. Only if its dashboard does not show it.",
        tone="primary",
    )
    record = command_button(
        id,
        "It went back another way",
        refund.model_copy(update={"outside": True}),
        explains=f"Books {shown} as returned outside the gateway. Nothing is sent.",
    )
    for button in (send, record) if unsent["can_be_sent"] else (record,):
        button.hidden["refunds_seen"] = len(cycle.refunds)
        yield button


def refunds(id: str, cycle: Cycle) -> Iterator[Button]:
    """One for each payment that has something left."""
    currency, left = cycle.bill.currency, refundable(cycle)
    lines = {
        str(number): f"{line.name}, up to {money(most, currency)}"
        for number, line in enumerate(cycle.bill.lines, 1)
        if (most := left_of(cycle, number).total)
    }
    choices = {"": "Shared among them all"} | lines
    which = [Input("line", "Line", required=False, choices=choices)] if len(lines) > 1 else []
    for attempt, amount in left.items():
        if attempt is None and len(left) > 1:
            # The command takes the latest payment unless it names an attempt.
            continue
        how = "through the gateway" if attempt else "on record only: return the money by hand"
        button = command_button(
            id,
            f"Refund attempt {attempt}" if len(left) > 1 else "Refund",
            commands.RefundPayment(cycle=cycle.number, change=cycle.change, attempt=attempt),
            explains=f"Refunds up to {money(amount, currency)} of {cycle.label}, {how}.",
            inputs=(
                Input("amount", f"Amount in {currency}", value=to_major(amount, currency)),
                *which,
                *([Input("outside", "How", required=False, choices=_WAYS_BACK)] if attempt else []),
            ),
        )
        button.hidden["refunds_seen"] = len(cycle.refunds)
        yield button
