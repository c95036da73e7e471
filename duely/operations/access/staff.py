"""Staff accounts and their sessions."""

import asyncio
import hashlib
import secrets
from datetime import timedelta
from functools import cache
from typing import Annotated, Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import StringConstraints

from duely.billing.errors import InvalidInput, NotFound, Refused, checked
from duely.billing.values import Value
from duely.ledger import staff
from duely.operations.services import Services

SESSION_LIFE = timedelta(hours=12)
SHORTEST_PASSWORD = 12
LONGEST_PASSWORD = 256

_HASHER = PasswordHasher()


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
    if not await staff.add(services.ledger, account.name, account.role, await _hash(password)):
        raise Refused("name_taken", f"There is already an account named {account.name}")
    return account


async def list_accounts(services: Services) -> list[Account]:
    return [Account(**stored._asdict()) for stored in await staff.every(services.ledger)]


async def set_role(services: Services, name: str, role: str) -> Account:
    account = checked(Account, {"name": name, "role": role})
    if stored := await staff.set_role(services.ledger, account.name, account.role):
        return Account(**stored._asdict())
    raise _no_account(account.name)


async def set_password(services: Services, name: str, password: str) -> Account:
    if stored := await staff.set_password_hash(
        services.ledger, name.lower(), await _hash(password)
    ):
        return Account(**stored._asdict())
    raise _no_account(name)


async def remove_account(services: Services, name: str) -> None:
    if not await staff.remove(services.ledger, name.lower()):
        raise _no_account(name)


async def sign_in(services: Services, name: str, password: str) -> str | None:
    """A new session's token. A wrong name takes as long as a wrong password."""
    ledger, name = services.ledger, name.lower()
    hashed = await staff.password_hash_of(ledger, name)
    if not await asyncio.to_thread(_matches, hashed, password):
        return None
    token = secrets.token_urlsafe(32)
    await staff.open_session(ledger, _digest(token), SESSION_LIFE, name=name, password_hash=hashed)
    return token


async def signed_in(services: Services, token: str) -> Account | None:
    stored = await staff.of_session(services.ledger, _digest(token))
    return Account(**stored._asdict()) if stored else None


async def sign_out(services: Services, token: str) -> None:
    await staff.end_session(services.ledger, _digest(token))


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
