"""The Temporal namespace that this ledger is billed through."""

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.ledger.tables.installation import installation


async def namespace(connection: AsyncConnection) -> str | None:
    """None until a worker has served the ledger."""
    id: str | None = await connection.scalar(select(installation.c.namespace_id))
    return id


async def claim_namespace(connection: AsyncConnection, id: str) -> bool:
    """Records it if there is none yet. False if the ledger has another."""
    unclaimed = update(installation).where(installation.c.namespace_id.is_(None))
    await connection.execute(unclaimed.values(namespace_id=id))
    return await namespace(connection) == id


async def adopt_namespace(connection: AsyncConnection, id: str) -> None:
    await connection.execute(update(installation).values(namespace_id=id))
