"""What an import did or, in a dry run, would do."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from duely.billing.calendar import local
from duely.billing.forecast import forecast
from duely.billing.orders import opening
from duely.billing.subscriptions import imported
from duely.billing.subscriptions.status import Status
from duely.billing.unit_of_work import UnitOfWork
from duely.imports.entries import Entry, Remark

LOOK_AHEAD = timedelta(days=30)

Result = Literal["imported", "refreshed", "unchanged", "refused"]


@dataclass(frozen=True, slots=True)
class RowReport:
    row: int
    id: str | None
    result: Result
    status: Status | None = None
    gateway: str | None = None
    total: Decimal | None = None
    currency: str | None = None
    next_due_at: datetime | None = None


@dataclass
class DueSoon:
    """What falls due in one currency."""

    charges: int = 0
    charged: Decimal = Decimal(0)
    manual_orders: int = 0
    ordered: Decimal = Decimal(0)


@dataclass
class ImportReport:
    dry_run: bool
    imported: int = 0
    unchanged: int = 0
    refreshed: int = 0
    refused: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)
    by_status: Counter[str] = field(default_factory=Counter)
    by_gateway: Counter[str] = field(default_factory=Counter)
    dates_passed: int = 0
    """These three count the rows that were imported or refreshed."""
    next_30_days: dict[str, DueSoon] | None = None
    rows: list[RowReport] | None = None
    """These two are for a dry run."""

    def __post_init__(self) -> None:
        if self.dry_run:
            self.next_30_days, self.rows = {}, []

    def add(self, entry: Entry, result: Result, work: UnitOfWork | None) -> None:
        self.warnings += [replace(warning, id=entry.id) for warning in entry.warnings]
        if entry.refusal:
            self.refused.append(replace(entry.refusal, id=entry.id))
        else:
            setattr(self, result, getattr(self, result) + 1)
        if work is None or result in ("refused", "unchanged"):
            if self.rows is not None:
                self.rows.append(RowReport(entry.row, entry.id, result))
            return
        subscription = work.subscription
        due_at = imported.would_bill(subscription, work.now)
        self.by_status[subscription.status] += 1
        self.by_gateway[subscription.method.gateway] += 1
        self.dates_passed += bool(due_at and due_at <= work.now)
        if self.rows is not None:
            total = opening.next_bill(work).total
            facts = subscription.status, subscription.method.gateway, total.major, total.currency
            there = due_at and local(due_at, subscription.timezone)
            self.rows.append(RowReport(entry.row, entry.id, result, *facts, there))
        if self.next_30_days is not None and due_at and work.now < due_at <= work.now + LOOK_AHEAD:
            _look_ahead(work, self.next_30_days)


def _look_ahead(work: UnitOfWork, by_currency: dict[str, DueSoon]) -> None:
    method, until = work.subscription.method, work.now + LOOK_AHEAD
    as_activated = {"dormant": False, "arrears": None, "method": method.as_if_saved()}
    activated = work.subscription.model_copy(update=as_activated)
    for at, total, *_ in forecast(activated, work.context, work.real_now).payments():
        if at > until:
            return
        if total.minor:
            due = by_currency.setdefault(total.currency, DueSoon())
            if method.is_manual:
                due.manual_orders += 1
                due.ordered += total.major
            else:
                due.charges += 1
                due.charged += total.major
