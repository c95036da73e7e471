"""Plan changes and price rises."""

from enum import StrEnum, auto
from typing import Annotated

import typer

from duely.cli import shell

app = typer.Typer(rich_help_panel=shell.Panel.CATALOGUE)

Preview = Annotated[bool, typer.Option("--preview", help="Say what would happen, and do nothing.")]


class When(StrEnum):
    NOW = auto()
    PERIOD_END = auto()


@app.command(rich_help_panel=shell.Panel.COMMANDS)
def change(
    id: shell.SubscriptionId,
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="JSON, or - for standard input.")
    ] = None,
    plan: Annotated[str | None, typer.Option(help="A plan in the catalogue.")] = None,
    quantity: Annotated[int | None, typer.Option(help="Of the plan, or of the one line.")] = None,
    interval: Annotated[str | None, typer.Option(help='Such as "3 months".')] = None,
    when: Annotated[When | None, typer.Option(help="Default: now for an upgrade only.")] = None,
    prorate_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="From a preview, to charge what it showed.")
    ] = None,
    preview: Preview = False,
    key: shell.Key = None,
) -> None:
    """Change plan, lines, quantity or interval."""
    from duely.billing.commands import BaseCommand, Change
    from duely.billing.errors import InvalidInput, checked
    from duely.billing.requests import PreviewChange
    from duely.cli import changing, prices
    from duely.operations.selling.change_preview import preview_change

    given = shell.read_object(file) if file else {}
    if unknown := given.keys() - (Change.model_fields.keys() - {"type", *BaseCommand.model_fields}):
        raise InvalidInput(f"{min(unknown)[:60]!r}: unknown field")
    flags = {"plan": plan, "quantity": quantity, "interval": interval, "prorate_at": prorate_at}
    given |= {
        name: v for name, v in (flags | {"when": when and when.value}).items() if v is not None
    }
    if not preview:
        changing.change(id, Change, key, **given)
        return
    request = checked(PreviewChange, {"subscription": id, "change": checked(Change, given)})
    quoted = shell.run(lambda services: preview_change(services, request))
    shell.emit(quoted, lambda: prices.describe_change(quoted))


@app.command()
def reprice(
    plan: Annotated[str | None, typer.Option(help="The subscriptions on this plan.")] = None,
    sku: Annotated[str | None, typer.Option(help="The lines with this SKU.")] = None,
    to: Annotated[
        str | None, typer.Option(help="The new unit price. Default: the plan's price of today.")
    ] = None,
    currency: Annotated[str | None, typer.Option(help="Only these. Needed with --to.")] = None,
    preview: Preview = False,
) -> None:
    """Raise locked prices, with notice to each customer. Safe to repeat."""
    from duely.billing.errors import checked
    from duely.billing.requests import PriceRise, RaisePrices
    from duely.cli import prices
    from duely.operations.selling.price_rises import raise_prices

    rise = checked(PriceRise, {"plan": plan, "sku": sku, "to": to, "currency": currency})
    request = RaisePrices(rise=rise, preview=preview)
    with prices.counting() as count:
        repriced = shell.run(lambda services: raise_prices(services, request, shell.actor(), count))
    shell.emit(repriced, lambda: prices.describe_repriced(repriced, preview))
