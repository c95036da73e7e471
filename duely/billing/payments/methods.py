"""Saved payment methods. Duely holds the gateway's token, never a card number."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from duely.billing.values import Id, Text, Value

MANUAL = "manual"

BankDebit = Literal["sepa", "ach", "bacs", "becs", "becs_nz", "acss"]
"""`becs` is Australia's scheme, `becs_nz` New Zealand's, and `acss` Canada's."""
Rail = Literal["card", BankDebit, "wallet"]
BANK_DEBITS: frozenset[Rail] = frozenset(get_args(BankDebit))

_CARD_NUMBER = re.compile(r"[2-6][0-9]{12,18}")
_GROUPED_DIGITS = re.compile(r"[0-9]{4}([ .-][0-9]{1,6}){2,4}")


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0


def _no_card_number(token: str) -> str:
    # Some gateways' tokens are all digits, so digits alone are not enough to refuse one.
    if _GROUPED_DIGITS.fullmatch(token) or (_CARD_NUMBER.fullmatch(token) and _passes_luhn(token)):
        raise ValueError("looks like a card number; give the gateway's token for the saved card")
    return token


Token = Annotated[Text, AfterValidator(_no_card_number)]


class Card(Value):
    """What a customer recognises a card or bank account by."""

    brand: Text | None = None
    last4: Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z]{4}$")] | None = None
    expiry_month: Annotated[int, Field(ge=1, le=12)] | None = None
    expiry_year: Annotated[int, Field(ge=2000, le=2200)] | None = None


class PaymentMethod(Value):
    gateway: Id
    """A gateway's setting name, or `manual` for a transfer, cheque or purchase order."""
    customer: Token | None = None
    token: Token | None = None
    rail: Rail = "card"
    mandate: Text | None = None
    """The debit mandate, or the card network's ID of the first payment, where one is needed."""
    card: Card | None = None
    by: Literal["transfer", "cheque", "cash_on_delivery"] | None = None
    """How a manual payment is made, for the shop's order."""

    @model_validator(mode="after")
    def _fit_the_gateway(self) -> Self:
        if self.is_manual and self.token:
            raise ValueError("a manual payment takes no token; name the gateway that holds it")
        if self.by and not self.is_manual:
            raise ValueError("by: goes only with a manual payment")
        return self

    @property
    def is_manual(self) -> bool:
        return self.gateway == MANUAL

    @property
    def is_missing(self) -> bool:
        """The customer has yet to save a method on the gateway's hosted page."""
        return not self.is_manual and self.token is None

    def as_if_saved(self) -> "PaymentMethod":
        """For looking ahead to when the customer has given one."""
        return self.model_copy(update={"token": "to-come"}) if self.is_missing else self

    def without_tokens(self) -> "PaymentMethod":
        """For those who may look, and must not be able to charge it."""
        held = [name for name in ("customer", "token", "mandate") if getattr(self, name)]
        return self.model_copy(update=dict.fromkeys(held, "(hidden)"))

    def same_as(self, other: "PaymentMethod") -> bool:
        return (self.gateway, self.token) == (other.gateway, other.token)

    def corrects(self, known: "PaymentMethod") -> bool:
        """What is left out corrects nothing, and a rail that is left out reads as `card`."""
        names_another = self.customer not in (None, known.customer)
        differs = names_another or self.rail not in ("card", known.rail)
        return differs and bool(self.token) and self.same_as(known)
