"""The test tokens, and what the issuer of each one answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Card:
    result: Literal["paid", "pending", "soft", "hard", "action_required", "config", "revoked"]
    last4: str
    reason: str | None = None
    """Finer than `result`, for gateways that have a code for it."""
    issuer_code: str | None = None
    advice: str | None = None
    """Mastercard's merchant advice code."""
    brand: str = "visa"
    rail: str = "card"
    expiry_month: int = 12
    expiry_year: int = 2044

    @property
    def outcome(self) -> str:
        return self.result if self.result in ("paid", "pending") else "declined"

    def code_in(self, codes: Mapping[str, T]) -> T:
        """A gateway's code for this decline. `codes` needs every result, and may have reasons."""
        return codes.get(self.reason or self.result, codes[self.result])


_PAID = Card("paid", "4242")
_NO_FUNDS = Card("soft", "9995", "insufficient_funds", "51")
_REFUSED = Card("soft", "0002", issuer_code="05")
_EXPIRED = Card("hard", "0069", "expired_card", "54")
_STOLEN = Card("hard", "9979", "stolen_card", "43")
_CHALLENGED = Card("action_required", "3184", issuer_code="1A")
_SEPA = Card("pending", "3000", rail="sepa")

CARDS = {
    "sandbox_paid": _PAID,
    "sandbox_pending": _SEPA,
    "sandbox_soft": _NO_FUNDS,
    "sandbox_hard": _EXPIRED,
    "sandbox_action_required": _CHALLENGED,
    "sandbox_config": Card("config", "0019"),
    "sandbox_revoked": Card("revoked", "0027", issuer_code="R1"),
    "sandbox_stolen": _STOLEN,
    "sandbox_sepa": _SEPA,
    "sandbox_ach": Card("pending", "6789", rail="ach"),
    "sandbox_bacs": Card("pending", "2345", rail="bacs"),
    "sandbox_advice_never": replace(_REFUSED, brand="mastercard", advice="03"),
    "sandbox_advice_stop": replace(_REFUSED, brand="mastercard", advice="21"),
    "sandbox_advice_wait": replace(_NO_FUNDS, brand="mastercard", advice="27"),
    "sandbox_advice_visa_never": replace(_REFUSED, issuer_code="46"),
    # Stripe's documented test tokens.
    "pm_card_visa": _PAID,
    "pm_card_mastercard": Card("paid", "4444", brand="mastercard"),
    "pm_card_amex": Card("paid", "8431", brand="amex"),
    "pm_card_visa_chargeDeclined": _REFUSED,
    "pm_card_chargeCustomerFail": replace(_REFUSED, last4="0341"),
    "pm_card_visa_chargeDeclinedInsufficientFunds": _NO_FUNDS,
    "pm_card_visa_chargeDeclinedLostCard": Card("hard", "9987", "lost_card", "41"),
    "pm_card_visa_chargeDeclinedStolenCard": _STOLEN,
    "pm_card_visa_chargeDeclinedVelocityLimitExceeded": Card("soft", "6975", "velocity", "61"),
    "pm_card_chargeDeclinedExpiredCard": _EXPIRED,
    "pm_card_chargeDeclinedIncorrectCvc": Card("hard", "0127", "incorrect_cvc", "N7"),
    "pm_card_chargeDeclinedProcessingError": Card("soft", "0119", "processing_error", "96"),
    "pm_card_radarBlock": Card("hard", "0019", "fraud"),
    "pm_card_authenticationRequired": _CHALLENGED,
    "pm_card_authenticationRequiredOnSetup": replace(_PAID, last4="3155"),
}


def card_named(token: str) -> Card | None:
    """`sandbox_soft_ada` is a card of its own that behaves as `sandbox_soft`."""
    while token not in CARDS and token.startswith("sandbox_"):
        token = token.rpartition("_")[0]
    return CARDS.get(token)
