import asyncio
import os
import signal
import sys
from pathlib import Path

import httpx2
from sqlalchemy import update

from duely.ledger.tables.installation import installation
from tests.support.processes import ROOT, all_end, is_alive, running
from tests.support.signups import signup


async def get(url, **options):
    async with httpx2.AsyncClient() as http:
        return (await http.get(url, **options)).raise_for_status()


async def paid_cycles(dev):
    charges = (await get(f"{dev.ready['sandbox']}/_charges")).json()
    return [charge["cycle"] for charge in charges if charge["outcome"] == "paid"]


async def test_dev_keeps_its_data_and_leaves_nothing_running_however_it_ends(alone, tmp_path):
    async with running(tmp_path, "dev") as dev:
        assert (await alone("subscribe", "-", stdin=signup(id="kept"))).status == 0
        example = await asyncio.create_subprocess_exec(sys.executable, ROOT / "examples/signup.py")
        assert await example.wait() == 0
        assert "default" in (await get(f"{dev.ready['temporal_ui']}/api/v1/namespaces")).text
        assert (await alone("dev", "--json")).error["code"] == "already_running"
        assert Path(".duely/dev.json").stat().st_mode & 0o077 == 0
        key, children = dev.ready["api_key"], dev.children()
        assert await dev.stop(signal.SIGINT) == 0
        assert children
        await all_end(children)
        assert not Path(".duely/dev.json").exists()
        assert "Traceback" not in dev.log.read_text()

    async with running(tmp_path, "dev") as dev:
        assert (await alone("advance", "kept", "--days", 32)).status == 0
        children = dev.children()
        await dev.stop(signal.SIGKILL)
        await all_end(children)

    async with running(tmp_path, "dev") as dev:
        assert (await alone("advance", "kept", "--days", 31)).status == 0
        assert await paid_cycles(dev) == [1, 2, 3]
        headers = {"Authorization": f"Bearer {key}"}
        shown = await get(f"{dev.ready['web']}/v1/subscriptions/order_1001", headers=headers)
        assert shown.json()["status"] == "active"
        orphan, tether = dev.children()
        tether.kill()
        await dev.stop(signal.SIGKILL)

    try:
        async with running(tmp_path, "dev") as dev:
            assert not is_alive(orphan)
            dev.children()[0].kill()
            assert await dev.process.wait() == 1
    finally:
        if is_alive(orphan):
            orphan.kill()


async def test_dev_uses_what_is_configured_and_starts_the_rest(own_stack, alone, tmp_path):
    async with own_stack(with_worker=False) as stack:
        kept = ("TEMPORAL_", "DUELY_DATABASE_URL", "DUELY_STRIPE__API_")
        env = {name: value for name, value in stack.environment.items() if name.startswith(kept)}
        async with running(tmp_path, "dev", env=env) as dev:
            assert dev.ready["temporal"] == stack.settings.temporal_address
            assert dev.children() == []
            on_stripe = stack.story()
            on_adyen = signup(
                payment_method={"gateway": "adyen", "customer": "ada", "token": "sandbox_paid"}
            )
            for given in (on_stripe.signup, on_adyen):
                assert (await alone("subscribe", "-", stdin=given)).status == 0
            assert await on_stripe.charges() == [(1, "paid")]
            assert await paid_cycles(dev) == [1]
            assert await dev.stop(signal.SIGTERM) == 0


async def test_dev_refuses_a_live_ledger(own_stack):
    async with own_stack(with_worker=False) as stack:
        async with stack.services.ledger.transaction() as connection:
            await connection.execute(update(installation).values(mode="live"))
        env = os.environ | stack.environment
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "duely", "dev", "--json", env=env, stdout=asyncio.subprocess.PIPE
        )
        printed, _ = await process.communicate()
    assert (process.returncode, b"live_ledger" in printed) == (1, True)
