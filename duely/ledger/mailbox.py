"""Where a test ledger with no SMTP server keeps its latest mail."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.ledger.tables.customer_pages import test_mailbox

KEPT = 500

_NEW = insert(test_mailbox).returning(test_mailbox.c.id)


async def keep(connection: AsyncConnection, **letter: str) -> None:
    id = (await connection.execute(_NEW, letter | {"at": datetime.now(UTC)})).scalar_one()
    if id % KEPT == 0:
        await connection.execute(delete(test_mailbox).where(test_mailbox.c.id <= id - KEPT))


async def latest(connection: AsyncConnection) -> Sequence[Row[Any, Any, Any, Any]]:
    mail = test_mailbox.c
    query = select(mail.id, mail.at, mail.recipient, mail.subject).order_by(mail.id.desc())
    return (await connection.execute(query.limit(KEPT))).all()


async def read(connection: AsyncConnection, id: int) -> Row[Any] | None:
    return (await connection.execute(select(test_mailbox).where(test_mailbox.c.id == id))).first()
