"""Each gateway has its own decimals per currency. A wrong reading is a factor of 100."""

from fractions import Fraction

from duely.billing.money import Money, decimals, rounded


class MinorUnits:
    """A gateway's integer amounts: hundredths, but for the currencies listed."""

    def __init__(self, *, whole: str, thousandths: str) -> None:
        self._places = dict.fromkeys(whole.split(), 0) | dict.fromkeys(thousandths.split(), 3)

    def _per_duely_unit(self, currency: str) -> Fraction:
        return Fraction(10) ** (self._places.get(currency, 2) - decimals(currency))

    def holds(self, amount: Money) -> bool:
        return (amount.minor * self._per_duely_unit(amount.currency)).denominator == 1

    def of(self, amount: Money) -> int:
        """Exact. Ask `holds` first: no charge is rounded on its way out."""
        if not self.holds(amount):
            raise ValueError(f"the gateway has too few decimal places for {amount}")
        return int(amount.minor * self._per_duely_unit(amount.currency))

    def money(self, units: int, currency: str) -> Money:
        currency = currency.upper()
        return Money(minor=rounded(units / self._per_duely_unit(currency)), currency=currency)
