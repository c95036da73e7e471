"""The commands that change a subscription."""

from typing import Annotated, Literal

import typer

from duely.cli import output, shell
from duely.cli.changing import send
from duely.cli.options import Key, Panel, Preview, SubscriptionId

app = typer.Typer(rich_help_panel=Panel.COMMANDS)

TIME = "A date or a time; without an offset, in the subscription's zone."
NextCycle = Annotated[int | None, typer.Option(help="The cycle's number. Default: the next.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take it back.")]
JsonFile = Annotated[str, typer.Argument(metavar="FILE", help="JSON, or - for standard input.")]


@app.command()
def pause(
    id: SubscriptionId,
    until: Annotated[str | None, typer.Option(metavar="TIME", help=TIME)] = None,
    key: Key = None,
) -> None:
    """Stop billing, until a date or until resumed."""
    send(id, "pause", key, times={"until": until})


@app.command()
def resume(id: SubscriptionId, key: Key = None) -> None:
    """End a pause."""
    send(id, "resume", key)


@app.command()
def renew_now(id: SubscriptionId, cycle: NextCycle = None, key: Key = None) -> None:
    """Pay the next cycle early, or retry the overdue one."""
    send(id, "renew_now", key, cycle=cycle)


@app.command()
def cancel(
    id: SubscriptionId,
    now: Annotated[bool, typer.Option("--now", help="End it at once.")] = False,
    undo: Undo = False,
    key: Key = None,
) -> None:
    """Cancel at the end of the paid period."""
    send(id, "cancel", key, now=now, undo=undo)


@app.command()
def skip(id: SubscriptionId, cycle: NextCycle = None, undo: Undo = False, key: Key = None) -> None:
    """Pass over one cycle unbilled."""
    send(id, "skip", key, cycle=cycle, undo=undo)


@app.command()
def reschedule(
    id: SubscriptionId,
    to: Annotated[str, typer.Option(metavar="TIME", help=TIME)],
    cycle: NextCycle = None,
    key: Key = None,
) -> None:
    """Move the next due date, and every later one with it."""
    send(id, "reschedule", key, times={"to": to}, cycle=cycle)


@app.command()
def set_method(id: SubscriptionId, file: JsonFile, key: Key = None) -> None:
    """Replace the payment method, and try it at once if overdue."""
    from duely.cli.reading import read_object

    given = read_object(file)
    method = given["payment_method"] if given.keys() == {"payment_method"} else given
    send(id, "set_method", key, payment_method=method)


@app.command()
def update(id: SubscriptionId, file: JsonFile, key: Key = None) -> None:
    """Change contact details, addresses, tax rates, shipping or metadata."""
    from duely.billing.commands import Update
    from duely.cli.reading import read_fields

    send(id, "update", key, **read_fields(file, Update))


@app.command()
def change(
    id: SubscriptionId,
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="JSON, or - for standard input.")
    ] = None,
    plan: Annotated[str | None, typer.Option(help="A plan in the catalogue.")] = None,
    quantity: Annotated[int | None, typer.Option(help="Of the plan, or of the one line.")] = None,
    interval: Annotated[str | None, typer.Option(help='Such as "3 months".')] = None,
    when: Annotated[
        Literal["now", "period_end"] | None, typer.Option(help="Default: now for an upgrade only.")
    ] = None,
    prorate_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="From a preview, to charge what it showed.")
    ] = None,
    preview: Preview = False,
    key: Key = None,
) -> None:
    """Change plan, lines, quantity or interval."""
    from duely.billing.commands import Change
    from duely.billing.errors import checked
    from duely.billing.requests import PreviewChange
    from duely.cli.describe.prices import describe_change
    from duely.cli.reading import read_fields
    from duely.operations.subscriptions.change_preview import preview_change

    flags = {"plan": plan, "quantity": quantity, "interval": interval}
    flags |= {"when": when, "prorate_at": prorate_at}
    given = read_fields(file, Change) if file else {}
    given |= {name: value for name, value in flags.items() if value is not None}
    if not preview:
        send(id, "change", key, **given)
        return
    request = checked(PreviewChange, {"subscription": id, "change": checked(Change, given)})
    quoted = shell.run(lambda services: preview_change(services, request))
    output.emit(quoted, lambda: describe_change(quoted))


@app.command()
def advance(
    id: SubscriptionId,
    days: Annotated[int | None, typer.Option(help="How far to move it.")] = None,
    to: Annotated[str | None, typer.Option(metavar="TIME", help=TIME)] = None,
    key: Key = None,
) -> None:
    """Move a test clock, and do all that falls due on the way."""
    send(id, "advance", key, times={"to": to}, days=days)
