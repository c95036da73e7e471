"""Compares the ledger with itself, with Temporal and with the gateways. It changes nothing."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import and_, select

from duely.billing.cycle import COVERED
from duely.billing.effects import AlertKind
from duely.billing.values import Value
from duely.ledger import brake, sends
from duely.ledger.tables.installation import installation
from duely.ledger.tables.journal import alerts
from duely.ledger.tables.subscriptions import attempts, cycles, orders, subscriptions
from duely.operations.batches import Progress, for_each, pages
from duely.operations.services import Services
from duely.operations.show import require_subscription
from duely.operations.upkeep import verify_workflows
from duely.operations.upkeep.differences import Difference, Fix
from duely.operations.upkeep.guards import namespace_id
from duely.operations.upkeep.verify_payments import Auditor

DEFAULT_DAYS = 35

_ROWS = select(
    *(subscriptions.c[name] for name in ("id", "state", "status", "revision", "wake_at")),
    subscriptions.c.next_action_at,
    subscriptions.c.next_action,
)
_NEEDS_STAFF = (AlertKind.DOUBLE_CHARGE, AlertKind.UNKNOWN_ATTEMPT, AlertKind.WRONG_AMOUNT)


class Report(Value):
    subscriptions: int
    attempts_checked: int
    attempts_unchecked: dict[str, int]
    """By gateway, where it cannot be asked or keeps no trace of a charge that failed."""
    differences: list[Difference]


async def verify(services: Services, progress: Progress, days: int = DEFAULT_DAYS) -> Report:
    """Asks the gateways about the attempts of the last `days`."""
    auditor = Auditor(services)
    found = [difference async for difference in _within_the_ledger(services)]
    count, about_workflows = await _against_temporal(services, progress)
    found += about_workflows

    async def look_for_payments(id: str) -> None:
        subscription = await require_subscription(services, id)
        found.extend([each async for each in auditor.unrecorded_payments(subscription)])

    async def compare(row: Any) -> None:
        if difference := await auditor.compare(sends.sending_of(row)):
            again = await sends.by_ticket(
                services.ledger, row.subscription_id, sends.sending_of(row).ticket
            )
            if again and again.attempt.outcome == row.outcome:
                found.append(difference)

    progress("Looking for payments that the ledger lacks")
    behind = (
        d.subscription for d in about_workflows if d.fix is Fix.RECONCILE or d.kind == "overdue"
    )
    await for_each([id for id in behind if id], look_for_payments)
    async for rows in pages(
        services.ledger, sends.answered_since(_ago(days)), attempts.c.reference
    ):
        progress(f"Asking the gateways: {auditor.checked} attempts so far")
        await for_each(rows, compare)
    return Report(
        subscriptions=count,
        attempts_checked=auditor.checked,
        attempts_unchecked=auditor.unchecked,
        differences=sorted(found, key=lambda difference: difference.subscription or ""),
    )


async def _within_the_ledger(services: Services) -> AsyncIterator[Difference]:
    its_order = and_(
        orders.c.subscription_id == cycles.c.subscription_id,
        orders.c.cycle == cycles.c.number,
        orders.c.change == cycles.c.change,
    )
    badly_ordered = (
        select(cycles.c.subscription_id, cycles.c.number)
        .outerjoin(orders, its_order)
        .where(cycles.c.status.in_(COVERED), orders.c.total.is_distinct_from(cycles.c.total))
    )
    unsettled = select(alerts).where(alerts.c.cleared_at.is_(None), alerts.c.kind.in_(_NEEDS_STAFF))
    current = await namespace_id(services)
    async with services.ledger.reading() as connection:
        if await connection.scalar(select(installation.c.namespace_id)) not in (None, current):
            message = "This ledger was billed through another Temporal namespace"
            yield Difference(kind="foreign_namespace", message=message, fix=Fix.ADOPT)
        for stop in await brake.standing_stops(connection):
            if stop.cause == "restored":
                yield Difference(kind="ledger_behind", message=stop.message, fix=Fix.RECONCILE)
        for id, number in await connection.execute(badly_ordered):
            message = f"Cycle {number} has no order for its total"
            yield Difference(kind="order", subscription=id, message=message)
        for alert in await connection.execute(unsettled):
            yield Difference(
                kind=alert.kind, subscription=alert.subscription_id, message=alert.message
            )


async def _against_temporal(services: Services, progress: Progress) -> tuple[int, list[Difference]]:
    temporal, ledger = (await services.client()).temporal, services.ledger
    late_by = timedelta(seconds=services.settings.worker.overdue_seconds)
    progress("Listing workflows")
    running, found, count = await verify_workflows.running_workflows(temporal), [], 0

    async def revision_now(id: str) -> int:
        async with ledger.reading() as connection:
            return (
                await connection.scalar(
                    select(subscriptions.c.revision).where(subscriptions.c.id == id)
                )
                or 0
            )

    async def compare(row: Any) -> None:
        listed = running.pop(row.id, None)
        if difference := await verify_workflows.compare_workflow(
            temporal, row, listed, late_by, revision_now
        ):
            found.append(difference)

    async def account_for(id: str) -> None:
        if await verify_workflows.remembered(temporal, id) and not await revision_now(id):
            message = "A workflow is running, and the ledger has no such subscription"
            found.append(
                Difference(
                    kind="not_in_ledger", subscription=id, message=message, fix=Fix.TERMINATE
                )
            )

    async for rows in pages(ledger, _ROWS, subscriptions.c.id):
        count += len(rows)
        progress(f"Comparing with Temporal: {count} subscriptions so far")
        await for_each(rows, compare)
    await for_each(running, account_for)
    return count, found


def _ago(days: int) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)
