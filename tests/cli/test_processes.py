import asyncio
import signal
import sys

import httpx2
import pytest

from duely.billing.errors import DuelyError
from duely.cli.processes import watch
from tests.support.processes import ROOT, running
from tests.support.servers import eventually, free_port, new_database


async def test_migrate_makes_a_ledger_and_can_be_repeated(duely, tmp_path):
    async with new_database(tmp_path) as url:
        env = {"DUELY_DATABASE_URL": url}
        assert (await duely("list", "--json", env=env)).error["code"] == "not_migrated"
        for _ in range(2):
            assert (await duely("migrate", "--json", env=env)).json["mode"] == "test"
        assert (await duely("list", "--json", env=env)).json == []


async def test_sigterm_lets_a_workers_charge_finish(own_stack, tmp_path):
    worker_py = (sys.executable, ROOT / "worker.py")
    async with (
        own_stack(with_worker=False) as stack,
        running(tmp_path, env=stack.environment, program=worker_py) as worker,
    ):
        story = await stack.subscribe()
        await story.sandbox("/_faults", fault="hang", when="after", seconds=2)
        await story.workflow.signal("renew_now")

        async def money_has_moved():
            return len(await story.charges()) == 2

        await eventually(money_has_moved)
        assert await worker.stop(signal.SIGTERM) == 0
        cycle = stack.client.temporal.get_workflow_handle(f"{story.workflow.id}/cycle/2")
        events = (await cycle.fetch_history()).events
        assert any(event.HasField("activity_task_completed_event_attributes") for event in events)
        assert await story.charges() == [(1, "paid"), (2, "paid")]


async def test_serve_answers_and_logs_no_address(stack, tmp_path):
    port = free_port()
    env = stack.environment | {"DUELY_WEB__PORT": str(port), "DUELY_LOG_LEVEL": "debug"}
    async with (
        running(tmp_path, "serve", env=env) as web,
        httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}") as http,
    ):
        assert (await http.get("/readyz")).status_code == 200
        await http.get("/portal/a-signed-token")
        assert await web.stop(signal.SIGTERM) == 0
    assert "stopped" in web.log.read_text()
    assert "a-signed-token" not in web.log.read_text()


async def test_a_process_fails_as_soon_as_one_of_its_parts_ends():
    async def relay():
        raise RuntimeError("broken")

    healthy = asyncio.create_task(asyncio.Event().wait())
    with pytest.raises(DuelyError, match=r"relay ended.*broken"):
        await watch([healthy, asyncio.create_task(relay())])
    healthy.cancel()
