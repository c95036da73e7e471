"""Granting, spending and reading a customer's credits."""

from datetime import UTC, datetime

from sqlalchemy import select

from duely.billing.requests import (
    Balance,
    CreditEntryView,
    Entered,
    Grant,
    ListEntries,
    ReadBalance,
    Spend,
)
from duely.ledger import credits
from duely.ledger.tables.catalogue import credit_entries
from duely.operations.services import Services


async def enter_credits(services: Services, request: Grant | Spend, actor: str) -> Entered:
    is_grant = isinstance(request, Grant)
    entry = credits.CreditEntry(
        customer_id=request.customer,
        key=request.entry_key,
        amount=request.credits if is_grant else -request.credits,
        actor=actor,
        source=request.source or ("grant" if is_grant else "spend"),
        at=datetime.now(UTC),
    )
    async with services.ledger.transaction() as connection:
        result, balance = await credits.enter(connection, entry)
    return Entered(customer=request.customer, balance=balance, result=result)


async def read_balance(services: Services, request: ReadBalance) -> Balance:
    async with services.ledger.reading() as connection:
        balance = await credits.balance_of(connection, request.customer)
    return Balance(customer=request.customer, balance=balance)


async def list_entries(services: Services, request: ListEntries) -> list[CreditEntryView]:
    entries = credit_entries.c
    query = select(credit_entries).where(entries.customer_id == request.customer)
    if request.before is not None:
        query = query.where(entries.id < request.before)
    async with services.ledger.reading() as connection:
        rows = await connection.execute(query.order_by(entries.id.desc()).limit(request.limit))
    return [CreditEntryView.model_validate(row, from_attributes=True) for row in rows]
