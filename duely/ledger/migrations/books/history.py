"""All that schema 0001 holds of one subscription."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

Json = dict[str, Any]
Key = tuple[int, int]

KINDS = (
    *(f"cycle.{status}" for status in ("paid", "pending", "manual", "missed", "waived")),
    *(f"payment.{outcome}" for outcome in ("declined", "bounced", "disputed")),
    *(f"refund.{outcome}" for outcome in ("succeeded", "failed")),
    *(f"subscription.{it}" for it in ("paused", "past_due", "on_hold", "cancelled", "expired")),
)
"""The timeline entries that date what the tables only say has happened."""


@dataclass
class History:
    state: Json
    cycles: dict[Key, Json]
    """In order, each with its `attempts`, `refunds`, `order` and `timeline`."""
    timeline: list[Json]
    imported_cycle: Json | None = None
    paid_through: datetime | None = None

    @classmethod
    def of(cls, state: Json, rows: Mapping[str, list[Mapping[str, Any]]]) -> Self:
        cycles: dict[Key, Json] = {
            (row["number"], row["change"]): _in_utc(row)
            | {"attempts": [], "refunds": [], "timeline": [], "order": None}
            for row in rows["cycles"]
        }
        for name in ("attempts", "refunds", "timeline"):
            for row in rows[name]:
                if cycle := cycles.get((row["cycle"], row["change"])):
                    cycle[name].append(_in_utc(row))
        for row in rows["orders"]:
            cycles[row["cycle"], row["change"]]["order"] = _in_utc(row)
        return cls(state, dict(sorted(cycles.items())), [_in_utc(row) for row in rows["timeline"]])

    @property
    def id(self) -> str:
        return str(self.state["id"])

    def time(self, field: str) -> datetime | None:
        return datetime.fromisoformat(self.state[field]) if field in self.state else None


def of_kind(timeline: list[Json], *kinds: str) -> list[Json]:
    return [entry for entry in timeline if entry["kind"] in kinds]


def total_of(line: Json) -> int:
    total = line["subtotal"] - line["discount"] + (0 if line["tax_inclusive"] else line["tax"])
    return int(total)


def _in_utc(row: Mapping[str, Any]) -> Json:
    """SQLite gives times without their zone."""
    return {
        name: value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value
        for name, value in row.items()
    }
