"""Staff accounts and their sessions."""

import asyncio
import hashlib
import secrets
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import StringConstraints
from sqlalchemy import delete, insert, literal, select, update

from duely.billing.errors import InvalidInput, NotFound, Refused, checked
from duely.billing.values import Value
from duely.ledger.columns import Utc
from duely.ledger.engine import insert_new
from duely.ledger.tables.staff import staff, staff_sessions
from duely.operations.services import Services

SESSION_LIFE = timedelta(hours=12)
SHORTEST_PASSWORD = 12
LONGEST_PASSWORD = 256

_HASHER = PasswordHasher()
_ACCOUNTS = select(staff.c.name, staff.c.role)


class Account(Value):
    name: Annotated[
        str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@+-]{0,79}$")
    ]
    role: Literal["viewer", "operator"]

    @property
    def actor(self) -> str:
        return f"staff:{self.name}"

    @property
    def may_change(self) -> bool:
        return self.role == "operator"


def new_password() -> str:
    return secrets.token_urlsafe(15)


async def add_account(services: Services, name: str, role: str, password: str) -> Account:
    account = checked(Account, {"name": name, "role": role})
    row = dict(account) | {"password_hash": await _hash(password), "created_at": datetime.now(UTC)}
    async with services.ledger.statement() as connection:
        if not (await connection.execute(insert_new(connection, staff), row)).rowcount:
            raise Refused("name_taken", f"There is already an account named {account.name}")
    return account


async def list_accounts(services: Services) -> list[Account]:
    async with services.ledger.reading() as connection:
        rows = await connection.execute(_ACCOUNTS.order_by(staff.c.name))
    return [Account(**row._asdict()) for row in rows]


async def set_role(services: Services, name: str, role: str) -> Account:
    account = checked(Account, {"name": name, "role": role})
    return await _change(services, account.name, role=account.role)


async def set_password(services: Services, name: str, password: str) -> Account:
    return await _change(services, name, password_hash=await _hash(password))


async def remove_account(services: Services, name: str) -> None:
    async with services.ledger.statement() as connection:
        if not (await connection.execute(delete(staff).filter_by(name=name.lower()))).rowcount:
            raise _no_account(name)


async def sign_in(services: Services, name: str, password: str) -> str | None:
    """A new session's token. A wrong name takes as long as a wrong password."""
    own = staff.c.name == name.lower()
    async with services.ledger.reading() as connection:
        hashed = await connection.scalar(select(staff.c.password_hash).where(own))
    if not await asyncio.to_thread(_matches, hashed, password):
        return None
    token, now = secrets.token_urlsafe(32), datetime.now(UTC)
    # From the account's row, in case its password was changed while this one was checked.
    session = select(literal(_digest(token)), staff.c.name, literal(now + SESSION_LIFE, Utc))
    session = session.where(own, staff.c.password_hash == hashed)
    async with services.ledger.transaction() as connection:
        await connection.execute(delete(staff_sessions).where(staff_sessions.c.expires_at < now))
        await connection.execute(
            insert(staff_sessions).from_select(list(staff_sessions.c), session)
        )
    return token


async def signed_in(services: Services, token: str) -> Account | None:
    query = _ACCOUNTS.join(staff_sessions).where(
        staff_sessions.c.digest == _digest(token), staff_sessions.c.expires_at > datetime.now(UTC)
    )
    async with services.ledger.reading() as connection:
        row = (await connection.execute(query)).first()
    return Account(**row._asdict()) if row else None


async def sign_out(services: Services, token: str) -> None:
    async with services.ledger.statement() as connection:
        await connection.execute(delete(staff_sessions).filter_by(digest=_digest(token)))


async def _change(services: Services, name: str, **values: str) -> Account:
    """Ends the account's sessions."""
    change = update(staff).filter_by(name=name.lower()).values(values)
    async with services.ledger.transaction() as connection:
        row = (await connection.execute(change.returning(staff.c.name, staff.c.role))).first()
        if row is None:
            raise _no_account(name)
        await connection.execute(delete(staff_sessions).filter_by(name=row.name))
    return Account(**row._asdict())


async def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        limits = f"{SHORTEST_PASSWORD} to {LONGEST_PASSWORD}"
        raise InvalidInput(f"password: must have {limits} characters")
    return await asyncio.to_thread(_HASHER.hash, password)


def _matches(hashed: str | None, password: str) -> bool:
    try:
        return _HASHER.verify(hashed or _nobodys_hash(), password)
    except VerificationError:
        return False


@cache
def _nobodys_hash() -> str:
    return _HASHER.hash(new_password())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _no_account(name: str) -> NotFound:
    return NotFound(f"There is no account named {name}")
