"""The commands that change a subscription."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Annotated, Any

import typer

from duely.cli import shell
from duely.cli.shell import Key, Panel, SubscriptionId

app = typer.Typer(rich_help_panel=Panel.COMMANDS)

TIME = "A date or a time; without an offset, in the subscription's zone."
NextCycle = Annotated[int | None, typer.Option(help="The cycle's number. Default: the next.")]
Cycle = Annotated[int, typer.Option(help="The cycle's number.")]
Change = Annotated[int, typer.Option(help="Means the charge of this plan change in the cycle.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take it back.")]
JsonFile = Annotated[str, typer.Argument(metavar="FILE", help="JSON, or - for standard input.")]


class Ending(StrEnum):
    PAID = auto()
    NOT_SENT = auto()


def _send(
    type: str,
    id: str,
    key: str | None,
    times: Mapping[str, str | None] | None = None,
    **fields: Any,
) -> None:
    from duely.billing import commands
    from duely.cli.changing import change

    change(id, getattr(commands, type), key, times=times, **fields)


@app.command()
def pause(
    id: SubscriptionId,
    until: Annotated[str | None, typer.Option(metavar="TIME", help=TIME)] = None,
    key: Key = None,
) -> None:
    """Stop billing, until a date or until resumed."""
    _send("Pause", id, key, {"until": until})


@app.command()
def resume(id: SubscriptionId, key: Key = None) -> None:
    """End a pause."""
    _send("Resume", id, key)


@app.command()
def renew_now(id: SubscriptionId, cycle: NextCycle = None, key: Key = None) -> None:
    """Pay the next cycle early, or retry the overdue one."""
    _send("RenewNow", id, key, cycle=cycle)


@app.command()
def cancel(
    id: SubscriptionId,
    now: Annotated[bool, typer.Option("--now", help="End it at once.")] = False,
    undo: Undo = False,
    key: Key = None,
) -> None:
    """Cancel at the end of the paid period."""
    _send("Cancel", id, key, now=now, undo=undo)


@app.command()
def skip(id: SubscriptionId, cycle: NextCycle = None, undo: Undo = False, key: Key = None) -> None:
    """Pass over one cycle unbilled."""
    _send("Skip", id, key, cycle=cycle, undo=undo)


@app.command()
def reschedule(
    id: SubscriptionId,
    to: Annotated[str, typer.Option(metavar="TIME", help=TIME)],
    cycle: NextCycle = None,
    key: Key = None,
) -> None:
    """Move the next due date, and every later one with it."""
    _send("Reschedule", id, key, {"to": to}, cycle=cycle)


@app.command()
def set_method(id: SubscriptionId, file: JsonFile, key: Key = None) -> None:
    """Replace the payment method, and try it at once if overdue."""
    given = shell.read_object(file)
    method = given["payment_method"] if given.keys() == {"payment_method"} else given
    _send("SetMethod", id, key, payment_method=method)


@app.command()
def update(id: SubscriptionId, file: JsonFile, key: Key = None) -> None:
    """Change contact details, addresses, tax rates, shipping or metadata."""
    from duely.billing.commands import BaseCommand, Update
    from duely.billing.errors import InvalidInput, checked

    given = shell.read_object(file)
    if reserved := given.keys() & {"type", *BaseCommand.model_fields}:
        raise InvalidInput(f"{min(reserved)}: unknown field")
    checked(Update, given)
    _send("Update", id, key, **given)


@app.command()
def advance(
    id: SubscriptionId,
    days: Annotated[int | None, typer.Option(help="How far to move it.")] = None,
    to: Annotated[str | None, typer.Option(metavar="TIME", help=TIME)] = None,
    key: Key = None,
) -> None:
    """Move a test clock, and do all that falls due on the way."""
    _send("Advance", id, key, {"to": to}, days=days)


@app.command(rich_help_panel=Panel.MONEY)
def mark_paid(
    id: SubscriptionId,
    cycle: Annotated[int | None, typer.Option(help="Default: the oldest unpaid one.")] = None,
    change: Change = 0,
    key: Key = None,
) -> None:
    """Record a transfer, cheque or cash payment."""
    _send("MarkPaid", id, key, cycle=cycle, change=change)


@app.command(rich_help_panel=Panel.MONEY)
def waive(id: SubscriptionId, cycle: Cycle, change: Change = 0, key: Key = None) -> None:
    """Forgive an unpaid, manual or missed cycle."""
    _send("Waive", id, key, cycle=cycle, change=change)


@app.command(rich_help_panel=Panel.MONEY)
def bill_missed(id: SubscriptionId, cycle: Cycle, key: Key = None) -> None:
    """Charge a cycle that an outage passed over."""
    _send("BillMissed", id, key, cycle=cycle)


@app.command(rich_help_panel=Panel.MONEY)
def settle(
    id: SubscriptionId,
    cycle: Cycle,
    attempt: Annotated[int, typer.Option(help="The attempt's number.")],
    outcome: Annotated[Ending, typer.Option(help="What the gateway's own records show.")],
    payment_id: Annotated[str | None, typer.Option(help="The gateway's, for refunds.")] = None,
    change: Change = 0,
    key: Key = None,
) -> None:
    """Say how an attempt ended when Duely could not find out."""
    ending = {"attempt": attempt, "outcome": outcome.value, "payment_id": payment_id}
    _send("Settle", id, key, None, cycle=cycle, change=change, **ending)
