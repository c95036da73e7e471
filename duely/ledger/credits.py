"""Customers' credits: append-only entries, each under a key, with a running balance."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.errors import Refused
from duely.ledger.engine import insert_new
from duely.ledger.tables.catalogue import credit_balances, credit_entries


@dataclass(frozen=True, kw_only=True)
class CreditEntry:
    customer_id: str
    key: str
    amount: int
    """Negative for spending."""
    actor: str
    source: str
    at: datetime


class StoredCreditEntry(NamedTuple):
    id: int
    customer_id: str
    key: str
    amount: int
    balance: int
    actor: str
    source: str
    at: datetime


async def enter(
    connection: AsyncConnection, entry: CreditEntry
) -> tuple[Literal["committed", "duplicate"], int]:
    """Says whether the entry is new, and the balance after it."""
    customer = entry.customer_id
    own = credit_balances.c.customer_id == customer
    opening = {"customer_id": customer, "balance": 0}
    await connection.execute(insert_new(connection, credit_balances), opening)
    locked = select(credit_balances.c.balance).where(own).with_for_update()
    balance: int = (await connection.execute(locked)).scalar_one()

    same_key = (credit_entries.c.customer_id == customer) & (credit_entries.c.key == entry.key)
    earlier = await connection.scalar(select(credit_entries.c.amount).where(same_key))
    if earlier == entry.amount:
        return "duplicate", balance
    if earlier is not None:
        raise Refused("key_reused", f"This key was used for an entry of {earlier:+} credits")
    if balance + entry.amount < 0:
        raise Refused("insufficient_credits", f"The balance is {balance} credits")
    balance += entry.amount
    await connection.execute(insert(credit_entries), vars(entry) | {"balance": balance})
    await connection.execute(update(credit_balances).where(own).values(balance=balance))
    return "committed", balance


async def balance_of(connection: AsyncConnection, customer: str) -> int:
    own = credit_balances.c.customer_id == customer
    return await connection.scalar(select(credit_balances.c.balance).where(own)) or 0


async def latest(
    connection: AsyncConnection, customer: str, *, before: int | None, limit: int
) -> list[StoredCreditEntry]:
    """Newest first."""
    entries = credit_entries.c
    query = select(credit_entries).where(entries.customer_id == customer)
    if before is not None:
        query = query.where(entries.id < before)
    rows = await connection.execute(query.order_by(entries.id.desc()).limit(limit))
    return [StoredCreditEntry(**row._asdict()) for row in rows]
