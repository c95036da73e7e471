"""Making, checking and revoking the keys of the JSON API."""

import hashlib
import secrets
from datetime import UTC, datetime

from sqlalchemy import bindparam, func, insert, literal, select, update

from duely.billing.commands import CUSTOMER
from duely.billing.errors import InvalidInput, NotFound, checked
from duely.billing.values import Text, Value
from duely.ledger.columns import Utc
from duely.ledger.tables.api_keys import api_keys
from duely.operations.services import Services


class ApiKey(Value):
    id: int
    name: str
    last4: str
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None


class _Named(Value):
    name: Text


_SHOWN = [api_keys.c[name] for name in ApiKey.model_fields]
_IN_FORCE = select(*_SHOWN).where(
    api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None)
)


async def create_key(services: Services, name: str, read_only: bool = False) -> str:
    """The secret, which cannot be read again. Keys may share a name, as they do in a rotation."""
    name = checked(_Named, {"name": name}).name
    if name == CUSTOMER:
        raise InvalidInput(f"name: {CUSTOMER} stands for the customers themselves on a timeline")
    secret = f"duely_{services.settings.mode}_{secrets.token_hex(24)}"
    row = {"name": name, "digest": _digest(secret), "last4": secret[-4:], "read_only": read_only}
    async with services.ledger.statement() as connection:
        await connection.execute(insert(api_keys), row | {"created_at": datetime.now(UTC)})
    return secret


async def find_key(services: Services, secret: str) -> ApiKey | None:
    """Asks the ledger every time, so a revocation holds at once in every process."""
    async with services.ledger.reading() as connection:
        row = (await connection.execute(_IN_FORCE, {"digest": _digest(secret)})).first()
    return ApiKey(**row._asdict()) if row else None


async def list_keys(services: Services) -> list[ApiKey]:
    async with services.ledger.reading() as connection:
        rows = await connection.execute(select(*_SHOWN).order_by(api_keys.c.id))
    return [ApiKey(**row._asdict()) for row in rows]


async def revoke_key(services: Services, id: int) -> ApiKey:
    first_time = func.coalesce(api_keys.c.revoked_at, literal(datetime.now(UTC), Utc))
    revoke = update(api_keys).where(api_keys.c.id == id).values(revoked_at=first_time)
    async with services.ledger.statement() as connection:
        row = (await connection.execute(revoke.returning(*_SHOWN))).first()
    if row is None:
        raise NotFound(f"There is no API key {id}")
    return ApiKey(**row._asdict())


def _digest(secret: str) -> str:
    # 192 random bits need no slow hash, which every request would pay for.
    return hashlib.sha256(secret.encode()).hexdigest()
