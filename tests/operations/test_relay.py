import asyncio

import pytest

from duely.operations.outbox import relay
from duely.operations.services import open_services
from duely.settings import Settings
from tests.support.servers import new_database


@pytest.mark.parametrize("turns", range(4))
async def test_the_relay_stops_when_told_just_as_work_comes(turns, tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "GATHER_SECONDS", 0)
    async with (
        new_database(tmp_path) as url,
        open_services(Settings(home=tmp_path, database_url=url), migrate=True) as services,
    ):
        running = asyncio.create_task(relay.run_relay(services, []))
        await asyncio.sleep(0.01)

        services.outbox_filled.set()
        for _ in range(turns):
            await asyncio.sleep(0)
        running.cancel()

        await asyncio.wait([running], timeout=5)
        assert running.cancelled()
