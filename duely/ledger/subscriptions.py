"""Loading a subscription for the rules, and storing what they decided."""

import base64
import hashlib
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Table, and_, bindparam, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.answers import Outcome
from duely.billing.decide import Decision
from duely.billing.orders.cycle import LATEST_CYCLE, Attempt, Cycle, Refund, Ticket
from duely.billing.payments.methods import MANUAL
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger.engine import Ledger, insert_new
from duely.ledger.tables.subscriptions import IS_OPEN, attempts, cycles, refunds, subscriptions

_STATE = select(subscriptions.c.state).where(subscriptions.c.id == bindparam("id"))
_LOCKED_STATE = _STATE.with_for_update(key_share=True)
_CYCLE_FIELDS = [column for column in cycles.c if column.name in Cycle.model_fields]
_ATTEMPT_FIELDS = [column for column in attempts.c if column.name in Attempt.model_fields]
_ALL_CYCLES = (
    select(*_CYCLE_FIELDS, cycles.c.refund_count, *_ATTEMPT_FIELDS)
    .outerjoin_from(cycles, attempts)
    .where(cycles.c.subscription_id == bindparam("id"))
    .order_by(cycles.c.number, cycles.c.change, attempts.c.number)
)
_LIVE_CYCLES = _ALL_CYCLES.where(cycles.c.is_live | (cycles.c.number == bindparam("named")))
_REFUNDS = (
    select(refunds).where(refunds.c.subscription_id == bindparam("id")).order_by(refunds.c.number)
)
_INSERT = {table: insert(table) for table in (cycles, attempts, refunds)}
_UPDATE = {
    table: update(table).where(
        and_(*(column == bindparam(f"key_{column.name}") for column in table.primary_key))
    )
    for table in (subscriptions, cycles, attempts, refunds)
}


async def lock(connection: AsyncConnection, id: str, named: int | None) -> Subscription | None:
    """Takes the subscription's lock until the transaction ends, and loads what the rules need."""
    state = await connection.scalar(_LOCKED_STATE, {"id": id})
    return await _with_cycles(connection, state, _LIVE_CYCLES, {"id": id, "named": named})


async def load(
    connection: AsyncConnection, id: str, named: int | None = None
) -> Subscription | None:
    state = await connection.scalar(_STATE, {"id": id})
    return await _with_cycles(connection, state, _LIVE_CYCLES, {"id": id, "named": named})


async def load_whole(connection: AsyncConnection, id: str) -> Subscription | None:
    state = await connection.scalar(_STATE, {"id": id})
    return await _with_cycles(connection, state, _ALL_CYCLES, {"id": id})


async def _with_cycles(
    connection: AsyncConnection, state: Any, query: Any, parameters: dict[str, Any]
) -> Subscription | None:
    if state is None:
        return None
    subscription = Subscription.model_validate(state)
    if parameters.get("named") == LATEST_CYCLE:
        parameters = parameters | {"named": subscription.next_cycle - 1}
    rows = (await connection.execute(query, parameters)).mappings().all()
    found: dict[tuple[int, int], Cycle] = {}
    for row in rows:
        key = row[cycles.c.number], row[cycles.c.change]
        if key not in found:
            found[key] = Cycle(**{column.name: row[column] for column in _CYCLE_FIELDS})
        if row[attempts.c.number] is not None:
            attempt = Attempt(**{column.name: row[column] for column in _ATTEMPT_FIELDS})
            found[key].attempts.append(attempt)
    if any(row[cycles.c.refund_count] for row in rows):
        for refund in await connection.execute(_REFUNDS, {"id": subscription.id}):
            if cycle := found.get((refund.cycle, refund.change)):
                cycle.refunds.append(Refund.model_validate(refund._asdict()))
    subscription.cycles = list(found.values())
    return subscription


async def create(
    connection: AsyncConnection, decision: Decision, digest: str, installation: str
) -> bool:
    """False, with nothing stored, if the ID is taken."""
    row = subscription_row(decision) | {"id": decision.subscription.id, "signup_digest": digest}
    if not (await connection.execute(insert_new(connection, subscriptions), row)).rowcount:
        return False
    await _save_cycles(connection, decision.subscription, [], installation)
    return True


async def signup_digest(connection: AsyncConnection, id: str) -> str | None:
    query = select(subscriptions.c.signup_digest).where(subscriptions.c.id == id)
    digest: str | None = await connection.scalar(query)
    return digest


async def save(
    connection: AsyncConnection, before: Subscription, decision: Decision, installation: str
) -> None:
    await connection.execute(
        _UPDATE[subscriptions], subscription_row(decision) | {"key_id": before.id}
    )
    await _save_cycles(connection, decision.subscription, before.cycles, installation)


def subscription_row(decision: Decision) -> dict[str, Any]:
    subscription, standing = decision.subscription, decision.standing
    collection, clock = subscription.collection, subscription.clock
    wake_at = (collection.resume_at or collection.since) if collection else standing.wake_at
    if clock.advancing_to:
        wake_at = min(wake_at or clock.advancing_to, clock.reading(datetime.now(UTC)))
    return {
        "state": subscription.model_dump(mode="json", exclude={"cycles"}, exclude_none=True),
        "revision": subscription.revision,
        "status": subscription.status,
        "customer_id": subscription.customer.id,
        "email": subscription.customer.email,
        "name": subscription.customer.name,
        "plan": subscription.terms.plan,
        "currency": subscription.terms.currency,
        "gateway": subscription.method.gateway,
        "token": subscription.method.token,
        "created_at": subscription.created_at,
        "paid_through": subscription.paid_through,
        "next_action_at": standing.next_action_at,
        "next_action": standing.step.summary,
        "wake_at": wake_at and wake_at - clock.offset,
        "remind_at": decision.remind_at and decision.remind_at - clock.offset,
        "swept_at": None,
    }


def attempt_reference(installation: str, subscription: str, ticket: Ticket) -> str:
    path = (subscription, ticket.cycle, ticket.change, attempts.name, ticket.attempt)
    return reference_of(installation, *path)


def reference_of(installation: str, *path: object) -> str:
    """Made from IDs alone, so a restored ledger arrives at the same gateway keys again."""
    digest = hashlib.sha256("/".join(map(str, (installation, *path))).encode()).digest()
    return "DLY" + base64.b32encode(digest).decode()[:17]


async def _save_cycles(
    connection: AsyncConnection, subscription: Subscription, before: list[Cycle], installation: str
) -> None:
    stored = {(cycle.number, cycle.change): cycle for cycle in before}
    for cycle in subscription.cycles:
        old = stored.get((cycle.number, cycle.change))
        if cycle == old:
            continue
        key = {"subscription_id": subscription.id, "change": cycle.change}
        row = _cycle_row(cycle)
        if old is None or row != _cycle_row(old):
            await _write(
                connection, cycles, key | {"number": cycle.number}, row, is_new=old is None
            )
        # In number order, so an attempt closes before the next one opens.
        for table, parts, old_parts in (
            (attempts, cycle.attempts, old.attempts if old else []),
            (refunds, cycle.refunds, old.refunds if old else []),
        ):
            for part in parts:
                is_new = part.number > len(old_parts)
                if is_new or part != old_parts[part.number - 1]:
                    row = _part_row(part) | {"currency": cycle.bill.currency}
                    if is_new:
                        path = (
                            subscription.id,
                            cycle.number,
                            cycle.change,
                            table.name,
                            part.number,
                        )
                        row["reference"] = reference_of(installation, *path)
                        row["opened_at"] = datetime.now(UTC)
                    part_key = key | {"cycle": cycle.number, "number": part.number}
                    await _write(connection, table, part_key, row, is_new=is_new)


async def _write(
    connection: AsyncConnection,
    table: Table,
    key: dict[str, Any],
    row: dict[str, Any],
    *,
    is_new: bool,
) -> None:
    if is_new:
        await connection.execute(_INSERT[table], row | key)
    else:
        await connection.execute(_UPDATE[table], row | {f"key_{k}": v for k, v in key.items()})


def _cycle_row(cycle: Cycle) -> dict[str, Any]:
    row = {name: value for name, value in cycle if name not in _NOT_CYCLE_COLUMNS}
    total = cycle.bill.total
    return row | {
        "currency": total.currency,
        "total": total.minor,
        "is_live": cycle.is_live,
        "refund_count": len(cycle.refunds),
    }


_NOT_CYCLE_COLUMNS = {"number", "change", "attempts", "refunds"}


def _part_row(part: Attempt | Refund) -> dict[str, Any]:
    row = {name: value for name, value in part if name != "number"}
    if isinstance(part, Attempt):
        row["gateway"] = part.method.gateway
        row["decline_class"] = part.decline and part.decline.decline_class
    return row


async def gateways_in_use(ledger: Ledger) -> set[str]:
    async with ledger.reading() as connection:
        awaited = select(attempts.c.gateway).where(text(IS_OPEN))
        return set(await connection.scalars(select(subscriptions.c.gateway).union(awaited))) - {
            MANUAL
        }


async def card_retries(
    connection: AsyncConnection, subscription: Subscription, now: datetime
) -> list[datetime]:
    """When the saved card was retried in vain in the last month, on any of its subscriptions."""
    method = subscription.method
    rows = await connection.execute(
        select(attempts.c.at, attempts.c.method)
        .join(subscriptions, subscriptions.c.id == attempts.c.subscription_id)
        .where(
            subscriptions.c.customer_id == subscription.customer.id,
            attempts.c.number > 1,
            attempts.c.at > now - timedelta(days=31),
            attempts.c.outcome.in_([Outcome.DECLINED, Outcome.UNKNOWN]),
            attempts.c.decline_class.is_distinct_from("config"),
        )
    )
    card = (method.gateway, method.customer, method.token)
    return [at for at, used in rows if (used["gateway"], used["customer"], used["token"]) == card]
