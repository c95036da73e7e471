"""Returning money."""

from typing import TYPE_CHECKING, Annotated

import typer

from duely.cli import shell

if TYPE_CHECKING:
    from duely.billing.cycle import Refund
    from duely.billing.errors import Problem
    from duely.operations.services import Services
    from duely.operations.views import SubscriptionView

WAIT_SECONDS = 8

app = typer.Typer(rich_help_panel=shell.Panel.MONEY)


@app.command()
def refund(
    id: shell.SubscriptionId,
    cycle: Annotated[int, typer.Option(help="The cycle that was paid.")],
    amount: Annotated[str | None, typer.Option(help="By default, all that is left.")] = None,
    attempt: Annotated[
        int | None, typer.Option(help="Which payment, if the cycle was paid twice.")
    ] = None,
    change: Annotated[int, typer.Option(help="A plan change's charge in that cycle.")] = 0,
    key: shell.Key = None,
) -> None:
    """Refund a payment. To refund the same amount a second time, give a --key."""
    from duely.billing.commands import RefundPayment
    from duely.billing.errors import checked
    from duely.cli.changing import print_outcome
    from duely.operations.payments.refunds import await_refund
    from duely.operations.send_command import send_command
    from duely.operations.show import show

    payment = {"cycle": cycle, "change": change, "attempt": attempt}
    command = checked(
        RefundPayment, payment | {"amount": amount, "id": key, "actor": shell.actor()}
    )

    async def send(services: "Services") -> tuple["SubscriptionView", "Problem | None"]:
        with shell.progress("Waiting for the gateway"):
            await send_command(services, id, command)
            made = await await_refund(services, id, command, WAIT_SECONDS)
        return await show(services, id), _problem_of(made)

    print_outcome(*shell.run(send))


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
