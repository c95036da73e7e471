"""What an earlier release activated comes under the watch too."""

from duely.ledger import schema, watches
from duely.ledger.engine import Ledger
from tests.ledger import dumps


async def test_running_imports_are_watched_from_their_activation(database_url):
    version = dumps.VERSIONS[0]
    _, tables = dumps.read(version)
    running = [row["id"] for row in tables["subscriptions"] if row["status"] == "active"]
    ended = next(row["id"] for row in tables["subscriptions"] if row["status"] == "cancelled")
    sources = {running[0]: "woocommerce/1058", running[1]: "file", ended: "woocommerce/1059"}
    for id, source in sources.items():
        entry = next(row for row in tables["timeline"] if row["subscription_id"] == id)
        entry["text"] = f"Activated: Duely takes over from {source}"
    ledger = Ledger(database_url)
    async with ledger.transaction() as connection:
        await connection.run_sync(dumps.load, version, tables)

    await schema.migrate(ledger, "test")

    [[watch]] = [
        page async for page in watches.of_system(ledger, "woocommerce", unseen=True).pages()
    ]
    await ledger.close()
    assert (watch.subscription_id, watch.old_id) == (running[0], "1058")
    assert watch.since.tzinfo
