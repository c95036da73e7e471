"""Putting one cycle's money right."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from duely.cli import output, shell
from duely.cli.changing import command_of, print_outcome, send
from duely.cli.options import Key, Panel, SubscriptionId

if TYPE_CHECKING:
    from duely.billing.errors import Problem
    from duely.billing.orders.cycle import Refund
    from duely.operations.services import Services
    from duely.operations.subscriptions.views import SubscriptionView

WAIT_SECONDS = 8
AS_RECORDED = "What the gateway's own records show."

app = typer.Typer(rich_help_panel=Panel.MONEY)

Cycle = Annotated[int, typer.Option(help="The cycle's number.")]
Change = Annotated[int, typer.Option(help="Means the charge of this plan change in the cycle.")]


@app.command()
def mark_paid(
    id: SubscriptionId,
    cycle: Annotated[int | None, typer.Option(help="Needed if several await payment.")] = None,
    change: Change = 0,
    key: Key = None,
) -> None:
    """Record a transfer, cheque or cash payment."""
    send(id, "mark_paid", key, cycle=cycle, change=change)


@app.command()
def waive(id: SubscriptionId, cycle: Cycle, change: Change = 0, key: Key = None) -> None:
    """Forgive an unpaid, manual or missed cycle."""
    send(id, "waive", key, cycle=cycle, change=change)


@app.command()
def bill_missed(id: SubscriptionId, cycle: Cycle, key: Key = None) -> None:
    """Charge a cycle that an outage passed over."""
    send(id, "bill_missed", key, cycle=cycle)


@app.command()
def settle(
    id: SubscriptionId,
    cycle: Cycle,
    attempt: Annotated[int, typer.Option(help="The attempt's number.")],
    outcome: Annotated[Literal["paid", "not_sent"], typer.Option(help=AS_RECORDED)],
    payment_id: Annotated[str | None, typer.Option(help="The gateway's, for refunds.")] = None,
    change: Change = 0,
    key: Key = None,
) -> None:
    """Say how an attempt ended when Duely could not find out."""
    ending: dict[str, Any] = {"attempt": attempt, "outcome": outcome, "payment_id": payment_id}
    send(id, "settle", key, cycle=cycle, change=change, **ending)


@app.command()
def refund(
    id: SubscriptionId,
    cycle: Annotated[int, typer.Option(help="The cycle that was paid.")],
    amount: Annotated[str | None, typer.Option(help="By default, all that is left.")] = None,
    attempt: Annotated[
        int | None, typer.Option(help="Which payment, if the cycle was paid twice.")
    ] = None,
    change: Change = 0,
    key: Key = None,
) -> None:
    """Refund a payment. To refund the same amount a second time, give a --key."""
    from duely.billing.commands import RefundPayment
    from duely.operations.payments.refunds import await_refund
    from duely.operations.subscriptions.send_command import send_command
    from duely.operations.subscriptions.show import show

    payment = {"cycle": cycle, "change": change, "attempt": attempt}
    command = cast(RefundPayment, command_of("refund", key, amount=amount, **payment))

    async def work(services: "Services") -> tuple["SubscriptionView", "Problem | None"]:
        with output.progress("Waiting for the gateway"):
            await send_command(services, id, command)
            made = await await_refund(services, id, command, WAIT_SECONDS)
        return await show(services, id), _problem_of(made)

    print_outcome(*shell.run(work))


@app.command()
def settle_refund(
    id: SubscriptionId,
    cycle: Cycle,
    refund: Annotated[int, typer.Option(help="The refund's number, which its alert gives.")],
    outcome: Annotated[Literal["succeeded", "failed"], typer.Option(help=AS_RECORDED)],
    change: Change = 0,
    key: Key = None,
) -> None:
    """Say how a refund ended when Duely could not find out."""
    send(id, "settle_refund", key, cycle=cycle, change=change, refund=refund, outcome=outcome)


def _problem_of(refund: "Refund") -> "Problem | None":
    """One that the gateway has accepted is done, though the bank may take days over it."""
    from duely.billing.answers import RefundStatus
    from duely.billing.errors import Problem

    if refund.status is RefundStatus.FAILED:
        return Problem(code="refund_failed", message="The gateway did not make the refund")
    if refund.status is RefundStatus.PENDING and refund.gateway_id is None:
        message = "The gateway has not answered yet. Duely carries on, so do not ask again."
        return Problem(code="unfinished", message=message)
    return None
