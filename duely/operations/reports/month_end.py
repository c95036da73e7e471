"""CSV for the books, streamed from one snapshot of the ledger."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto

from duely.billing.books.journal import Account, EntryKind
from duely.billing.calendar import local
from duely.billing.money import shared, to_major
from duely.billing.orders.cycle import Ticket
from duely.billing.orders.lines import Bill
from duely.imports.sheets import as_text_cell
from duely.ledger import sheets
from duely.ledger.engine import AnyRow, AsyncConnection
from duely.operations.reports.periods import Period
from duely.operations.services import Services

Cells = Sequence[object]

_OF_A_PAYMENT: dict[str, str] = {
    EntryKind.PAYMENT: "paid",
    EntryKind.BOUNCE: "bounced",
    EntryKind.DISPUTE: "disputed",
    EntryKind.DISPUTE_WON: "paid",
    EntryKind.PAYMENT_REPLACED: "replaced",
}
_OF_A_REFUND: dict[str, str] = {
    EntryKind.REFUND: "pending",
    EntryKind.REFUND_PAID: "succeeded",
    EntryKind.REFUND_FAILED: "failed",
}
"""Its status, by the last entry that was about it."""


class Sheet(StrEnum):
    ORDERS = auto()
    PAYMENTS = auto()
    REFUNDS = auto()
    TAX = auto()
    JOURNAL = auto()


async def records_of(
    services: Services, sheet: Sheet, period: Period
) -> AsyncIterator[dict[str, object]]:
    headings, rows = _SHEETS[sheet]
    names, zone = headings.split(), period.timezone
    async with services.ledger.snapshot() as connection:
        async for cells in rows(connection, period):
            values = (local(c, zone).isoformat() if isinstance(c, datetime) else c for c in cells)
            yield dict(zip(names, values, strict=True))


async def csv_of(services: Services, sheet: Sheet, period: Period) -> AsyncIterator[str]:
    """In pieces, of which the first starts with the headings."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(_SHEETS[sheet][0].split())
    async for record in records_of(services, sheet, period):
        writer.writerow(as_text_cell(c) if isinstance(c, str) else c for c in record.values())
        if buffer.tell() > 64 * 1024:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


async def _orders(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    async for row in sheets.orders_placed(connection, period.start, period.end):
        bill = Bill.model_validate(row.bill)
        discount, total = sum(line.discount for line in bill.lines), bill.lines_total
        amounts = (discount, total - bill.tax, bill.tax, total, row.total)
        yield (*_about_an_order(row, row.placed_at), *_major(row.currency, *amounts), "order")
    async for row in sheets.write_offs(connection, period.start, period.end):
        amounts = (0, row.tax - row.amount, -row.tax, -row.amount, 0)
        yield (*_about_an_order(row, row.booked_at), *_major(row.currency, *amounts), row.kind)


def _about_an_order(row: AnyRow, at: datetime) -> Cells:
    who = row.customer
    return (
        *(row.number, at, row.subscription_id, row.cycle, row.change, row.status),
        *(who["id"], who.get("name"), who["email"], row.country),
        *(row.period_start, row.period_end, row.currency),
    )


async def _payments(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    async for row in sheets.payments(connection, period.start, period.end):
        status = _OF_A_PAYMENT[row.latest if row.kind == EntryKind.PAYMENT else row.kind]
        whole_tax = sum(line["tax"] for line in row.bill["lines"]) if row.bill else 0
        tax = shared(whole_tax, row.amount, max(row.total or 0, abs(row.amount)))
        yield (
            *(row.booked_at, row.order_number, row.subscription_id, row.cycle, row.change),
            *(row.gateway or "outside", row.payment_id, row.reference),
            "won" if row.kind == EntryKind.DISPUTE_WON else status,
            *(row.currency, *_major(row.currency, row.amount, tax), row.kind),
        )


async def _refunds(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    async for row in sheets.refunds_booked(connection, period.start, period.end):
        yield (
            *(row.booked_at, row.order_number, row.subscription_id, row.cycle, row.change),
            *(row.gateway or "outside", row.payment_id, row.refund_id, _OF_A_REFUND[row.latest]),
            *(row.currency, *_major(row.currency, -row.amount, row.tax), row.kind),
        )


async def _tax(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    sums: dict[tuple[str, str, Decimal], Counter[str]] = defaultdict(Counter)
    async for row in sheets.sums_by_rate(connection, period.start, period.end):
        found = sums[row.currency, row.country or "", Decimal(row.rate)]
        tax = row.amount if row.account == Account.TAX else 0
        if row.kind in sheets.REFUNDS:
            found.update(refunded=row.amount, refunded_tax=tax)
        else:
            found.update(net=tax - row.amount, tax=-tax, total=-row.amount)
        if row.kind in sheets.WRITE_OFFS:
            found.update(written_off=row.amount, written_off_tax=tax)
    for (currency, country, rate), found in sorted(sums.items()):
        if any(found.values()):
            amounts = (found[name] for name in _TAX_AMOUNTS.split())
            yield (currency, country, f"{rate:f}", *_major(currency, *amounts))


async def _journal(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    async for row in sheets.postings(connection, period.start, period.end):
        debit, credit = _major(row.currency, max(row.amount, 0), max(-row.amount, 0))
        yield (
            *(f"{row.subscription_id}/{row.entry}", row.booked_at, _account_of(row), debit, credit),
            *(row.currency, row.subscription_id, row.order_number, _memo_of(row)),
        )


def _account_of(posting: AnyRow) -> str:
    if posting.account == Account.TAX:
        return f"tax:{posting.country or 'unknown'}:{posting.rate}"
    return f"gateway:{posting.gateway}" if posting.gateway else str(posting.account)


def _memo_of(posting: AnyRow) -> str:
    order = None if posting.cycle is None else Ticket(cycle=posting.cycle, change=posting.change)
    parts = (
        posting.kind.replace("_", " ").capitalize(),
        order.label if order else None,
        posting.line and f"line {posting.line}",
        posting.refund and f"refund {posting.refund}",
    )
    return ", ".join(filter(None, parts))


def _major(currency: str, *amounts: int) -> list[Decimal]:
    return [to_major(amount, currency) for amount in amounts]


_TAX_AMOUNTS = "net tax total refunded refunded_tax written_off written_off_tax"
_SHEETS: dict[Sheet, tuple[str, Callable[[AsyncConnection, Period], AsyncIterator[Cells]]]] = {
    Sheet.ORDERS: (
        "order placed_at subscription cycle change status customer name email country "
        "period_start period_end currency discount net tax total charged kind",
        _orders,
    ),
    Sheet.PAYMENTS: (
        "paid_at order subscription cycle change gateway payment_id reference status "
        "currency amount tax kind",
        _payments,
    ),
    Sheet.REFUNDS: (
        "refunded_at order subscription cycle change gateway payment_id refund_id status "
        "currency amount tax kind",
        _refunds,
    ),
    Sheet.TAX: (f"currency country rate {_TAX_AMOUNTS}", _tax),
    Sheet.JOURNAL: (
        "entry booked_at account debit credit currency subscription order memo",
        _journal,
    ),
}
