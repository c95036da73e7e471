"""The amounts that Stripe takes."""

from decimal import Decimal

from duely.billing.money import Money, to_minor
from duely.gateways.amounts import MinorUnits

UNITS = MinorUnits(
    whole="BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF",
    thousandths="BHD JOD KWD OMR TND",
)
_STEP_OF_TEN = ("BHD", "JOD", "KWD", "OMR", "TND")
_MINIMUMS = {
    currency: Decimal(minimum)
    for minimum, currencies in {
        "0.30": "GBP",
        "0.50": "USD EUR CAD AUD NZD CHF SGD BRL INR ILS ZAR PHP ARS COP IDR RUB",
        "2": "AED MYR PLN RON",
        "2.50": "DKK",
        "3": "NOK SEK",
        "4": "HKD",
        "10": "MXN THB",
        "15": "CZK",
        "50": "JPY KRW",
        "175": "HUF",
    }.items()
    for currency in currencies.split()
}


def minimum(currency: str) -> int:
    return to_minor(_MINIMUMS[currency], currency) if currency in _MINIMUMS else 1


def objection(amount: Money) -> str | None:
    """Why Stripe cannot be asked for this amount."""
    if amount.currency == "UGX":
        return "currency: UGX is refused on Stripe, whose documentation gives it two scales"
    if not UNITS.holds(amount):
        return f"amount: Stripe takes fewer decimal places of {amount.currency}"
    if amount.currency in _STEP_OF_TEN and amount.minor % 10:
        return f"amount: Stripe takes {amount.currency} in steps of 0.010"
    return None
