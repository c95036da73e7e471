"""What a gateway that takes decimal amounts can charge, and its way of writing them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from duely.billing.errors import InvalidInput
from duely.billing.money import Money, decimals, to_minor
from duely.billing.payments.methods import PaymentMethod, Rail


@dataclass(frozen=True, kw_only=True)
class Offer:
    title: str
    rails: tuple[Rail, ...] = ("card",)
    currencies: str | None = None
    """None for any."""
    whole: str = ""
    """Currencies that have no decimals here, whatever ISO 4217 says."""
    most_decimals: int = 2
    customer: str | None = None
    """The gateway's word for the customer ID, if a token is useless without one."""
    not_tokens: Mapping[str, str] = field(default_factory=dict)
    """Prefixes of IDs that get mistaken for a saved method, and what each really is."""

    def check(self, method: PaymentMethod, amount: Money) -> None:
        if method.rail not in self.rails:
            raise InvalidInput(
                f"payment_method.rail: Duely cannot charge {method.rail} through {self.title}, "
                f"only {', '.join(self.rails)}"
            )
        for prefix, what in self.not_tokens.items():
            if method.token and method.token.startswith(prefix):
                raise InvalidInput(f"payment_method.token: this is {what}")
        if method.token and self.customer and not method.customer:
            raise InvalidInput(
                f"payment_method.customer: {self.title} needs the {self.customer} that holds "
                "the token"
            )
        if objection := self.objection(amount):
            raise InvalidInput(objection)

    def objection(self, amount: Money) -> str | None:
        currency = amount.currency
        listed = self.currencies is None or currency in self.currencies.split()
        if not listed or decimals(currency) > self.most_decimals:
            return f"currency: {self.title} does not take {currency}"
        if currency in self.whole.split() and amount.major % 1:
            return f"currency: {self.title} takes only whole {currency}, not {amount}"
        return None

    def text(self, amount: Money) -> str:
        """Ask for an `objection` first: no charge is rounded on its way out."""
        if objection := self.objection(amount):
            raise ValueError(objection)
        return f"{amount.major:.0f}" if amount.currency in self.whole.split() else str(amount.major)


def money(major: object, currency: str) -> Money:
    return Money(minor=to_minor(Decimal(str(major)), currency), currency=currency)
