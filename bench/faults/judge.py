"""The verdict, from the calendar and the sandbox's records. It never reads Duely's ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from bench.faults.plan import TOTAL, Script

Row = Mapping[str, Any]

COUNTS = (
    "double_charges",
    "missed_cycles",
    "charges_without_order",
    "duplicate_orders",
    "orders_without_charge",
)


@dataclass(frozen=True)
class Finding:
    count: str
    subscription: str
    cycle: int | None


def judge(
    scripts: Sequence[Script], charges: Iterable[Row], orders: Iterable[Row]
) -> list[Finding]:
    owed = {(script.id, number) for script in scripts for number in script.cycles}
    taken = _by_cycle(charge for charge in charges if charge["outcome"] != "declined")
    placed = _by_cycle(order for order in orders if order["state"] != "cancelled")
    return [
        Finding(count, *cycle)
        for cycle in sorted(owed | taken.keys() | placed.keys(), key=str)
        for count in _wrongs(cycle in owed, taken[cycle], placed[cycle])
    ]


def _wrongs(is_owed: bool, charges: list[Row], orders: list[Row]) -> Iterator[str]:
    paid = [c for c in charges if c["outcome"] == "paid" and _is_whole(c["amount"])]
    paid_orders = [order for order in orders if order["state"] == "paid"]
    yield from ["double_charges"] * (len(charges) - is_owed)
    yield from ["duplicate_orders"] * (len(orders) - 1)
    if is_owed and not paid:
        yield "missed_cycles"
    if paid and not any(_is_whole(order["total"]) for order in paid_orders):
        yield "charges_without_order"
    if paid_orders and not paid:
        yield "orders_without_charge"


def _is_whole(amount: str) -> bool:
    return Decimal(amount) == Decimal(TOTAL)


def _by_cycle(rows: Iterable[Row]) -> defaultdict[tuple[str, int], list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["subscription"], row["cycle"]].append(row)
    return grouped
