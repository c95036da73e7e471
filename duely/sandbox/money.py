"""Amounts as the record shows them: major units, with the decimals of ISO 4217."""

from decimal import Decimal

_WHOLE = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_THOUSANDTHS = "BHD IQD JOD KWD LYD OMR TND"


class Units:
    """One party's decimals per currency: two, but for those listed."""

    def __init__(self, whole: str, thousandths: str) -> None:
        self._places = dict.fromkeys(whole.split(), 0) | dict.fromkeys(thousandths.split(), 3)

    def places(self, currency: str) -> int:
        return self._places.get(currency.upper(), 2)

    def major(self, minor: int, currency: str) -> Decimal:
        exact = Decimal(minor).scaleb(-self.places(currency))
        usual = round(exact, _ISO.places(currency))
        return usual if usual == exact else exact

    def minor(self, major: Decimal | str, currency: str) -> int:
        return int(Decimal(major).scaleb(self.places(currency)))


_ISO = Units(_WHOLE, _THOUSANDTHS)


def as_recorded(major: str, currency: str) -> Decimal:
    """For a gateway that takes major units, however many decimals it wrote."""
    return round(Decimal(major), _ISO.places(currency))
