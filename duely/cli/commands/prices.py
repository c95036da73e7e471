"""Price rises."""

from typing import Annotated

import typer

from duely.cli import output, shell
from duely.cli.declared import add_command
from duely.cli.options import Panel, Preview

app = typer.Typer(rich_help_panel=Panel.CATALOGUE)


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
    from duely.cli.describe.prices import describe_repriced
    from duely.operations.catalogue.price_rises import raise_prices

    rise = checked(PriceRise, {"plan": plan, "sku": sku, "to": to, "currency": currency})
    request = RaisePrices(rise=rise, preview=preview)
    with output.counting_subscriptions() as count:
        repriced = shell.run(lambda services: raise_prices(services, request, shell.actor(), count))
    output.emit(repriced, lambda: describe_repriced(repriced, preview))


add_command(app, "reprice", "Set one subscription's prices for later renewals.", name="set-prices")
