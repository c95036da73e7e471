"""The key with which a test ledger signs links when none is configured."""

import secrets

from sqlalchemy import select

from duely.ledger.engine import Ledger, insert_new
from duely.ledger.tables.customer_pages import test_link_key


async def generated_key(ledger: Ledger) -> str:
    """Made on first use, and then the same for every process."""
    async with ledger.statement() as connection:
        row = {"only_row": 1, "key": secrets.token_hex(32)}
        await connection.execute(insert_new(connection, test_link_key), row)
        key: str = (await connection.execute(select(test_link_key.c.key))).scalar_one()
    return key
