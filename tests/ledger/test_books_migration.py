"""Random lives that release 0.1.0 wrote look the same on the books, and live on soundly."""

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from bench.upgrade.proof import prove, release_is_at_hand
from duely.billing.errors import Unavailable
from duely.ledger import schema
from duely.ledger.engine import Ledger
from tests.ledger import dumps


@pytest.mark.skipif(not release_is_at_hand(), reason="needs the git history")
async def test_lives_that_the_release_wrote_differ_only_by_a_changed_rule(database_url):
    assert (await prove(database_url, lives=150, seed=1))["unexplained"] == []


async def test_a_migration_says_how_far_it_is_and_shuts_out_the_release_before(database_url):
    _, tables = dumps.read("0001")
    ledger, said = Ledger(database_url), []
    async with ledger.transaction() as connection:
        await connection.run_sync(dumps.load, "0001", tables)
    await schema.migrate(ledger, "test", said.append)

    count = len(tables["subscriptions"])
    steps = ("Filling the books", "Preparing search")
    assert said == [f"{step}: {count} of {count} subscriptions" for step in steps]
    with pytest.raises((DBAPIError, Unavailable), match="swept_at"):
        async with ledger.statement() as connection:
            await connection.execute(text("UPDATE subscriptions SET swept_at = NULL"))
    await ledger.close()
