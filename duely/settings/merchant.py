from typing import Annotated

from pydantic import DirectoryPath, HttpUrl, StringConstraints

from duely.billing.subscriptions.customer import Email, LocaleName
from duely.billing.values import Text, Value


class Merchant(Value):
    """How the shop presents itself in mail and on pages."""

    name: Text = "Your shop"
    url: HttpUrl | None = None
    logo_url: HttpUrl | None = None
    colour: Annotated[str, StringConstraints(pattern=r"^#[0-9A-Fa-f]{6}$")] = "#2f4fd0"
    support_email: Email | None = None
    address: Text | None = None
    tax_id: Text | None = None
    payment_instructions: Annotated[str, StringConstraints(max_length=2000)] | None = None
    """How to make a manual payment, such as bank details. It may have several lines."""
    locale: LocaleName = "en_GB"
    """For customers who have none of their own, or whose language has no catalogue."""
    translations: DirectoryPath | None = None
    """A folder of .po files, which change the built-in words or add a language."""
