import pytest

from duely.ledger import schema
from duely.ledger.engine import Ledger
from tests.support.servers import new_database


@pytest.fixture
async def database_url(tmp_path):
    async with new_database(tmp_path) as url:
        yield url


@pytest.fixture
async def ledger(database_url):
    ledger = Ledger(database_url)
    await schema.migrate(ledger, "test")
    yield ledger
    await ledger.close()
