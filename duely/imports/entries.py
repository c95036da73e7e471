"""What a reader makes of one row: a record with its warnings, or the reason why not."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from duely.billing.errors import InvalidInput
from duely.billing.subscriptions.imported import Record

Json = dict[str, Any]

_NEXT_FAULT = re.compile(r"; (?=[\w.]+: )")


@dataclass(frozen=True, slots=True)
class Remark:
    row: int | None
    column: str | None
    message: str


class BadRow(Exception):
    def __init__(self, column: str | None, message: str) -> None:
        self.column, self.message = column, message


@dataclass
class Entry:
    row: int
    """As a spreadsheet or an editor numbers it or, from an API, its place in the list."""
    columns: Mapping[str, str]
    """The source's name for each field of a record, by the field's dotted path."""
    id: str | None = None
    record: Record | None = None
    refusal: Remark | None = None
    warnings: list[Remark] = field(default_factory=list)

    def read(self, reader: Callable[["Entry"], dict[str, Any]]) -> "Entry":
        """`reader` gives the record's fields, or raises BadRow."""
        try:
            self.record = Record.model_validate(reader(self))
            self.id = self.record.id
        except BadRow as bad:
            self.refuse(bad.column, bad.message)
        except ValidationError as error:
            self.refuse_for(InvalidInput.from_validation(error))
        return self

    def warn(self, column: str | None, message: str) -> None:
        self.warnings.append(Remark(self.row, column and self._column(column), message))

    def refuse(self, column: str | None, message: str) -> None:
        self.record, self.warnings = None, []
        self.refusal = Remark(self.row, column and self._column(column), message)

    def refuse_for(self, error: InvalidInput) -> None:
        """Such a message is `path: cause`, with further faults after semicolons."""
        path, colon, cause = error.message.partition(": ")
        if not colon or " " in path:
            self.refuse(None, error.message)
        else:
            first = _NEXT_FAULT.split(cause)[0]
            self.refuse(path, first.replace("Field required", "is missing"))

    def _column(self, path: str) -> str:
        nearest = path
        while nearest and nearest not in self.columns:
            nearest = nearest.rpartition(".")[0]
        return self.columns.get(nearest, path)


@dataclass(frozen=True, kw_only=True)
class OldSystem:
    """Where a subscription stands today in the system that it was imported from."""

    email: str | None
    is_billing: bool
    is_stoppable: bool
    """Whether Duely's request would stop it. That does not end retries of a failed payment."""
    was_cancelled: bool
    """Not by Duely, so perhaps by the customer."""
    paid_until: datetime | None
    last_billed_at: datetime | None = None
    """When its last order was made, paid or not."""


def quoted(text: object) -> str:
    """A cell's text for a message. Never pass a token: it could be a card number."""
    return repr(str(text)[:40])


def one_line(text: str | None) -> str | None:
    return " ".join((text or "").split())[:255] or None
