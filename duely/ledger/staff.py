"""Staff accounts and their sessions. A session is found by the digest of its token."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import delete, insert, literal, select, update

from duely import real_time
from duely.ledger.columns import Utc
from duely.ledger.engine import Ledger, insert_new
from duely.ledger.tables.staff import staff, staff_sessions

_ACCOUNTS = select(staff.c.name, staff.c.role)


class StoredAccount(NamedTuple):
    name: str
    role: str


async def add(ledger: Ledger, name: str, role: str, password_hash: str) -> bool:
    """False if the name is taken."""
    now = real_time.now()
    row = {"name": name, "role": role, "password_hash": password_hash, "created_at": now}
    async with ledger.statement() as connection:
        return bool((await connection.execute(insert_new(connection, staff), row)).rowcount)


async def every(ledger: Ledger) -> list[StoredAccount]:
    async with ledger.reading() as connection:
        rows = await connection.execute(_ACCOUNTS.order_by(staff.c.name))
    return [StoredAccount(*row) for row in rows]


async def set_role(ledger: Ledger, name: str, role: str) -> StoredAccount | None:
    return await _change(ledger, name, role=role)


async def set_password_hash(ledger: Ledger, name: str, password_hash: str) -> StoredAccount | None:
    return await _change(ledger, name, password_hash=password_hash)


async def remove(ledger: Ledger, name: str) -> bool:
    async with ledger.statement() as connection:
        return bool((await connection.execute(delete(staff).filter_by(name=name))).rowcount)


async def password_hash_of(ledger: Ledger, name: str) -> str | None:
    query = select(staff.c.password_hash).where(staff.c.name == name)
    async with ledger.reading() as connection:
        hashed: str | None = await connection.scalar(query)
    return hashed


async def open_session(
    ledger: Ledger, digest: str, life: timedelta, *, name: str, password_hash: str | None
) -> None:
    """Also removes the sessions that have expired."""
    now = real_time.now()
    # From the account's row, in case its password was changed while this one was checked.
    session = select(literal(digest), staff.c.name, literal(now + life, Utc))
    session = session.where(staff.c.name == name, staff.c.password_hash == password_hash)
    async with ledger.transaction() as connection:
        await connection.execute(delete(staff_sessions).where(staff_sessions.c.expires_at < now))
        await connection.execute(
            insert(staff_sessions).from_select(list(staff_sessions.c), session)
        )


async def of_session(ledger: Ledger, digest: str) -> StoredAccount | None:
    query = _ACCOUNTS.join(staff_sessions).where(
        staff_sessions.c.digest == digest, staff_sessions.c.expires_at > real_time.now()
    )
    async with ledger.reading() as connection:
        row = (await connection.execute(query)).first()
    return StoredAccount(*row) if row else None


async def end_session(ledger: Ledger, digest: str) -> None:
    async with ledger.statement() as connection:
        await connection.execute(delete(staff_sessions).filter_by(digest=digest))


async def _change(ledger: Ledger, name: str, **values: str) -> StoredAccount | None:
    """Ends the account's sessions."""
    change = update(staff).filter_by(name=name).values(values)
    async with ledger.transaction() as connection:
        row = (await connection.execute(change.returning(staff.c.name, staff.c.role))).first()
        if row is None:
            return None
        await connection.execute(delete(staff_sessions).filter_by(name=row.name))
    return StoredAccount(*row)
