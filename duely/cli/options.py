"""The arguments, options and help sections that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

SubscriptionId = Annotated[str, typer.Argument(metavar="ID", help="The subscription's ID.")]
CustomerId = Annotated[str, typer.Argument(metavar="CUSTOMER", help="Your ID of the customer.")]
Key = Annotated[
    str | None, typer.Option(help="A command sent again under the same key is carried out once.")
]
Limit = Annotated[int, typer.Option(help="At most 1,000.")]
Preview = Annotated[bool, typer.Option("--preview", help="Say what would happen, and do nothing.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and do nothing.")]
Yes = Annotated[bool, typer.Option("--yes", help="At a terminal, do not ask.")]


class Panel(StrEnum):
    """The sections of `duely --help`, in order: `typer.Typer(rich_help_panel=Panel.X)`."""

    RUN = "Run Duely"
    SUBSCRIPTIONS = "Sign up and look"
    COMMANDS = "Change a subscription"
    MONEY = "Settle a cycle"
    CATALOGUE = "Plans, rentals and credits"
    SET_UP = "Connect"
    OPERATE = "Operate"
