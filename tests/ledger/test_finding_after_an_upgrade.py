"""What the lists, the search and the reports go by is filled in for the rows that were there."""

from sqlalchemy import JSON, column, select, table

from duely.ledger import schema, search, storing, subscriptions
from duely.ledger.engine import Ledger
from duely.ledger.tables.reports import dunning_cases
from duely.ledger.tables.subscriptions import cycles
from tests.ledger import dumps


async def test_an_old_ledger_is_searched_filtered_and_counted_like_a_new_one(database_url):
    _, tables = dumps.read("0001")
    state = tables["subscriptions"][0]["state"]
    state["customer"]["name"], state["method"]["customer"] = "Jürgen Müller", "cus_OnlyHis"
    tables["subscriptions"][0]["name"] = state["customer"]["name"]
    ledger = Ledger(database_url)
    async with ledger.transaction() as connection:
        await connection.run_sync(dumps.load, "0001", tables)
    await schema.migrate(ledger, "test")

    async with ledger.reading() as connection:
        found = [await search.matching(connection, words) for words in ("MÜLLER", "cus_OnlyHis")]
        gateways = select(*cycles.c["subscription_id", "number", "change", "gateway"])
        filled = set(map(tuple, await connection.execute(gateways)))
        ids = [row["id"] for row in tables["subscriptions"]]
        whole = [await subscriptions.load_whole(connection, id) for id in ids]
        cases = set(await connection.execute(select(*dunning_cases.c["subscription_id", "cycle"])))
    await ledger.close()

    assert found == [{state["id"]}] * 2
    assert filled == {
        (each.id, *cycle.key, storing.cycle_row(cycle)["gateway"])
        for each in whole
        for cycle in each.cycles
    }
    assert {"stripe", "manual"} <= {gateway for *_, gateway in filled}
    # That release put a declined signup into dunning too.
    assert cases == {(id, 1) for id in ("retrying", "on_hold", "needs_approval", "alerted")}


async def test_a_damaged_state_holds_up_no_upgrade_and_is_still_found_by_name(database_url):
    _, tables = dumps.read("0001")
    ledger = Ledger(database_url)
    async with ledger.transaction() as connection:
        await connection.run_sync(dumps.load, "0001", tables)
        await connection.run_sync(dumps.upgrade, "0008")
        stored = table("subscriptions", column("id"), column("name"), column("state", JSON))
        damages = ({"method": None}, {"timezone": None}, {"customer": None})
        damaged = list(zip(tables["subscriptions"], damages, strict=False))
        for row, damage in damaged:
            its_row = stored.update().filter_by(id=row["id"])
            await connection.execute(its_row.values(name="Müller", state=row["state"] | damage))
    await schema.migrate(ledger, "test")

    async with ledger.reading() as connection:
        found = await search.matching(connection, "MÜLLER")
    await ledger.close()

    assert found == {row["id"] for row, _ in damaged}
