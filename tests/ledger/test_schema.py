import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select, text
from sqlalchemy.exc import IntegrityError

from duely.billing.errors import Refused, Unavailable
from duely.ledger import schema
from duely.ledger.engine import Ledger
from duely.ledger.tables.subscriptions import attempts, cycles, orders
from tests.support.servers import free_port


async def test_the_migrations_build_exactly_the_tables_that_the_code_uses(ledger):
    def differences(connection):
        return compare_metadata(MigrationContext.configure(connection), schema.whole_schema())

    async with ledger.reading() as connection:
        assert await connection.run_sync(differences) == []


async def test_two_migrations_at_once_make_one_installation(database_url):
    ledgers = [Ledger(database_url), Ledger(database_url)]
    first, second = await asyncio.gather(*(schema.migrate(each, "test") for each in ledgers))
    await asyncio.gather(*(each.close() for each in ledgers))
    assert first == second


async def test_a_ledger_keeps_the_mode_that_it_was_made_in(ledger):
    with pytest.raises(Refused, match="This is a test ledger"):
        await schema.migrate(ledger, "live")


async def test_a_schema_from_a_later_release_is_refused(ledger):
    async with ledger.transaction() as connection:
        await connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    for opening in (schema.check, schema.migrate):
        with pytest.raises(Refused, match="from a later release"):
            await opening(ledger, "test")


async def test_an_outage_names_the_database_but_not_its_password():
    ledger = Ledger(f"postgresql://duely:hunter2@127.0.0.1:{free_port()}/duely")
    with pytest.raises(Unavailable, match=r"127\.0\.0\.1") as outage:
        await schema.check(ledger, "test")
    assert "hunter2" not in outage.value.message


async def test_the_database_itself_refuses_a_second_cycle_order_or_open_attempt(stack):
    story = await stack.subscribe("sandbox_pending")
    ledger = stack.services.ledger
    for table, changes in (
        (cycles, {}),
        (orders, {"number": 10**9}),
        (attempts, {"number": 2, "reference": "ANOTHER", "outcome": "unknown"}),
    ):
        async with ledger.reading() as connection:
            rows = await connection.execute(
                select(table).where(table.c.subscription_id == story.id)
            )
        with pytest.raises(IntegrityError, match=r"(?i)unique"):
            async with ledger.transaction() as connection:
                await connection.execute(insert(table), rows.one()._asdict() | changes)
