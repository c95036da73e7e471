"""CSV for the books, streamed from one snapshot of the ledger."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from fractions import Fraction
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Table,
    Text,
    and_,
    cast,
    func,
    literal,
    null,
    select,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.answers import Outcome, RefundStatus
from duely.billing.calendar import local
from duely.billing.money import rounded, to_major
from duely.billing.orders.pricing import Bill
from duely.imports.sheets import as_text_cell
from duely.ledger.figures import AnyRow, AnySelect, total
from duely.ledger.tables.subscriptions import attempts, cycles, orders, refunds
from duely.operations.reports.periods import Period
from duely.operations.services import Services

Cells = Sequence[object]
BATCH = 500

_COUNTRY = func.coalesce(
    orders.c.shipping_address["country"].as_string(),
    orders.c.billing_address["country"].as_string(),
).label("country")


class Sheet(StrEnum):
    ORDERS = auto()
    PAYMENTS = auto()
    REFUNDS = auto()
    TAX = auto()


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
    query = select(orders, cycles.c.status, _COUNTRY).select_from(orders.join(cycles))
    query = query.where(_within(orders.c.placed_at, period)).order_by(orders.c.number)
    async for row in _streamed(connection, query):
        bill, who = Bill.model_validate(row.bill), row.customer
        discount = sum(line.discount for line in bill.lines)
        yield (
            *(row.number, row.placed_at, row.subscription_id, row.cycle, row.change, row.status),
            *(who["id"], who.get("name"), who["email"], row.country),
            *(row.period_start, row.period_end, row.currency),
            *_major(row.currency, discount, row.total - bill.tax, bill.tax, row.total),
        )


async def _payments(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    paid = attempts.c
    by_gateway = select(
        paid.paid_at.label("at"),
        orders.c.number.label("order_number"),
        *(paid.subscription_id, paid.cycle, paid.change, paid.gateway, paid.payment_id),
        *(paid.reference, func.coalesce(paid.reversal, "paid"), paid.currency, paid.amount),
    ).where(_within(paid.paid_at, period))
    outside = select(
        cycles.c.paid_outside_at,
        orders.c.number,
        *(cycles.c.subscription_id, cycles.c.number, cycles.c.change, literal("outside")),
        *(null(), null(), literal("paid"), cycles.c.currency, cycles.c.total),
    ).where(_within(cycles.c.paid_outside_at, period), cycles.c.total > 0)
    both = by_gateway.select_from(attempts.outerjoin(orders, _same_cycle(attempts, orders)))
    every = both.union_all(outside.select_from(cycles.outerjoin(orders))).subquery()
    query = select(every).order_by(every.c.at, every.c.order_number)
    async for row in _streamed(connection, query):
        yield (*row[:-1], to_major(row.amount, row.currency))


async def _refunds(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    async for row in _streamed(connection, _refunds_in(period)):
        tax = sum(tax for _, _, tax in _refunded_by_rate(row))
        yield (
            *(row.at, row.order_number, row.subscription_id, row.cycle, row.change),
            *(row.gateway or "outside", row.payment_id, row.gateway_id, row.status, row.currency),
            *_major(row.currency, row.amount, tax),
        )


async def _tax(connection: AsyncConnection, period: Period) -> AsyncIterator[Cells]:
    sums: dict[tuple[str, str, Decimal | None], Counter[str]] = defaultdict(Counter)
    # Most renewals have the same bill as many others, so the database counts them.
    placed = select(cast(orders.c.bill, Text).label("bill"), _COUNTRY)
    bills = placed.where(_within(orders.c.placed_at, period)).subquery()
    query = select(bills, func.count().label("orders")).group_by(*bills.c)
    async for row in _streamed(connection, query):
        bill = Bill.model_validate_json(row.bill)
        for rate, gross, tax in _by_rate(bill):
            found = sums[bill.currency, row.country or "", rate]
            found.update(total=gross * row.orders, tax=tax * row.orders)
    async for row in _streamed(connection, _refunds_in(period)):
        for rate, gross, tax in _refunded_by_rate(row):
            sums[row.currency, row.country or "", rate].update(refunded=gross, refunded_tax=tax)

    for key in sorted(sums, key=lambda key: (*key[:2], key[2] is None, key[2])):
        (currency, country, rate), found = key, sums[key]
        if not any(found.values()):
            continue
        sold = (found["total"] - found["tax"], found["tax"], found["total"])
        yield (
            *(currency, country, None if rate is None else f"{rate.normalize():f}"),
            *_major(currency, *sold, found["refunded"], found["refunded_tax"]),
        )


def _by_rate(bill: Bill) -> list[tuple[Decimal | None, int, int]]:
    """Each line's rate, total and tax. A carried balance was taxed where it arose."""
    return [
        (None if line.kind == "carried" else line.tax_rate, line.total, line.tax)
        for line in bill.lines
    ]


def _refunded_by_rate(refund: AnyRow) -> Iterator[tuple[Decimal | None, int, int]]:
    """Shares a refund among its order's lines. Returning a second payment undoes no sale."""
    if refund.status != RefundStatus.SUCCEEDED or refund.bill is None:
        return
    bill = Bill.model_validate(refund.bill)
    whole = bill.total.minor
    surplus = refund.held + (whole if refund.paid_outside_at else 0) - whole
    left = min(refund.amount, max(refund.earlier + refund.amount - surplus, 0))
    for rate, gross, tax in _by_rate(bill):
        part = rounded(Fraction(left * gross, whole)) if whole else 0
        left, whole = left - part, whole - gross
        if part:
            yield rate, part, rounded(Fraction(part * tax, gross))


def _refunds_in(period: Period) -> AnySelect:
    before, payment = refunds.alias(), attempts.alias()
    earlier = select(total(before.c.amount)).where(
        _same_cycle(before, refunds),
        before.c.number < refunds.c.number,
        before.c.status == RefundStatus.SUCCEEDED,
    )
    held = select(total(payment.c.amount)).where(
        _same_cycle(payment, refunds),
        payment.c.outcome == Outcome.PAID,
        payment.c.reversal.is_(None),
    )
    refunded = _same_cycle(attempts, refunds) & (attempts.c.number == refunds.c.attempt)
    return (
        select(
            refunds,
            *(orders.c.number.label("order_number"), orders.c.bill, _COUNTRY),
            *(attempts.c.gateway, attempts.c.payment_id, cycles.c.paid_outside_at),
            earlier.scalar_subquery().label("earlier"),
            held.scalar_subquery().label("held"),
        )
        .select_from(
            refunds.join(cycles)
            .outerjoin(orders, _same_cycle(orders, refunds))
            .outerjoin(attempts, refunded)
        )
        .where(_within(refunds.c.at, period), refunds.c.status != RefundStatus.FAILED)
        .order_by(refunds.c.at, refunds.c.subscription_id, refunds.c.cycle, refunds.c.number)
    )


def _same_cycle(one: Any, other: Table) -> ColumnElement[bool]:
    return and_(*(one.c[name] == other.c[name] for name in ("subscription_id", "cycle", "change")))


def _within(column: ColumnElement[datetime], period: Period) -> ColumnElement[bool]:
    return (column >= period.start) & (column < period.end)


def _major(currency: str, *amounts: int) -> list[Decimal]:
    return [to_major(amount, currency) for amount in amounts]


async def _streamed(connection: AsyncConnection, query: AnySelect) -> AsyncIterator[AnyRow]:
    async with connection.stream(query.execution_options(yield_per=BATCH)) as result:
        async for rows in result.partitions():
            for row in rows:
                yield row


_SHEETS: dict[Sheet, tuple[str, Callable[[AsyncConnection, Period], AsyncIterator[Cells]]]] = {
    Sheet.ORDERS: (
        "order placed_at subscription cycle change status customer name email country "
        "period_start period_end currency discount net tax total",
        _orders,
    ),
    Sheet.PAYMENTS: (
        "paid_at order subscription cycle change gateway payment_id reference status "
        "currency amount",
        _payments,
    ),
    Sheet.REFUNDS: (
        "refunded_at order subscription cycle change gateway payment_id refund_id status "
        "currency amount tax",
        _refunds,
    ),
    Sheet.TAX: ("currency country rate net tax total refunded refunded_tax", _tax),
}
