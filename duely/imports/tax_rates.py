"""A line's tax rate: the one that its source names or, failing that, a guess from its amounts."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from math import ceil, floor
from typing import NamedTuple

_HALF = Decimal("0.5")
_ROUNDED_SEPARATELY = 2
"""The minor units by which several taxes on one line can miss their combined rate."""
_WHOLE, _QUARTER, _TENTH, _EIGHTH = map(Decimal, ("1", "0.25", "0.1", "0.125"))
_USUAL_STEPS = (_WHOLE, _HALF, _QUARTER, _TENTH, _EIGHTH)
"""Nearly every real rate is a multiple of one of these, and most of the earlier ones."""
_ODD_STEPS = tuple(Decimal(1).scaleb(-places) for places in range(2, 13))


class TaxRate(NamedTuple):
    percent: Decimal
    is_compound: bool = False


class Fit(NamedTuple):
    percent: Decimal
    is_sure: bool = True


def combined(rates: Iterable[TaxRate]) -> Decimal:
    """A compound rate also taxes the taxes before it."""
    total = Decimal(0)
    for percent, is_compound in sorted(rates, key=lambda rate: rate.is_compound):
        total += percent * (100 + total) / 100 if is_compound else percent
    return _plain(total)


def shortfall(rate: Decimal, net: int, tax: int) -> Decimal:
    """How far the tax is under this rate's, unrounded."""
    return net * rate / 100 - tax


def fit(net: int, tax: int, named: Sequence[Decimal], found: Sequence[Decimal], unit: int) -> Fit:
    """`found` are the rates of the row's other lines, and `unit` a major unit in minor ones."""
    if net <= 0 or tax < 0:
        return Fit(next(iter((*named, *found)), Decimal(0)))
    least, most = _bounds(net, tax)
    if named:
        nearest = min(named, key=lambda rate: abs(shortfall(rate, net, tax)))
        # A shop can be set to round to whole units in any currency.
        is_coarse = not (net % unit or tax % unit) and 100 * tax % net
        slack = max(_ROUNDED_SEPARATELY, unit // 2 if is_coarse else 0) if tax else _HALF
        if abs(shortfall(nearest, net, tax)) <= slack:
            return Fit(nearest)
    for rate in (*found, Decimal(0)):
        if least <= rate <= most:
            return Fit(rate)
    return _guess(least, most)


def _bounds(net: int, tax: int) -> tuple[Decimal, Decimal]:
    """Of the rates that round to this tax, whether the price was entered with it or without."""
    least, most = tax - _HALF, tax + _HALF
    return 100 * least / (net + _HALF), 100 * most / (net - _HALF)


def _guess(least: Decimal, most: Decimal) -> Fit:
    def multiples(step: Decimal) -> range:
        return range(ceil(least / step), floor(most / step) + 1)

    step = next((step for step in (*_USUAL_STEPS, *_ODD_STEPS) if multiples(step)), None)
    if step is None:
        return Fit(_plain(least), is_sure=False)
    rate = _plain(multiples(step)[len(multiples(step)) // 2] * step)
    rivals = (_QUARTER,) if step is _WHOLE else (_TENTH, _EIGHTH)
    is_alone = all(count * rival == rate for rival in rivals for count in multiples(rival))
    return Fit(rate, is_sure=is_alone and step in _USUAL_STEPS)


def _plain(rate: Decimal) -> Decimal:
    return Decimal(f"{round(rate, 10).normalize():f}")
