"""The shop that gets the orders."""

import typer

from duely.cli import output, shell
from duely.cli.options import Panel

app = typer.Typer(
    name="shop", help="Orders in WooCommerce or Magento.", rich_help_panel=Panel.OPERATE
)


@app.command()
def check() -> None:
    """Try the shop's address and credentials. Writes nothing."""
    from duely.operations.shop.shop_status import check_shop

    found = shell.run(check_shop)
    output.emit({"shop": found}, f"Connected to {found}.")


@app.command()
def status() -> None:
    """Count the orders written and waiting, and list those that differ from the shop's."""
    from rich.console import Group

    from duely.operations.shop.shop_status import shop_status

    found = shell.run(shop_status)
    counts = f"{found.written} written, {found.waiting} waiting, {len(found.differences)} differ."
    rows = [(d.order_id, d.subscription_id, d.shop_number, d.trouble) for d in found.differences]
    headings = ["Order", "Subscription", "In the shop", "Difference"]
    output.emit(found, Group(counts, output.table(headings, rows)) if rows else counts)


@app.command()
def retry() -> None:
    """Have a worker compare the orders that differ again, and write those that were refused."""
    from duely.operations.shop.shop_status import retry_differences

    queued = shell.run(retry_differences)
    output.emit({"queued": queued}, f"Orders queued: {queued}.")
