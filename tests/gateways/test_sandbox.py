"""The sandbox itself: its controls, its webhooks, its page and its memory."""

import asyncio
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx2
import pytest

from duely.gateways.protocol import TryLater


@pytest.fixture
def gateway_name():
    return "stripe"


async def test_a_script_runs_out_and_the_card_is_itself_again(rig):
    await rig.event("script", tokens=["sandbox_soft", "sandbox_paid"])

    answers = [await rig.send("sandbox_hard_mine") for _ in range(3)]

    assert await rig.outcomes() == ["declined", "paid", "declined"]
    assert [answer.decline.decline_class for answer in answers[::2]] == ["soft", "hard"]


async def test_a_fault_hits_only_its_subscription_and_gateway_and_only_so_often(rig):
    await rig.control("faults", fault="error_500", subscription="someone_else")
    await rig.fault("error_500", gateway="adyen")
    await rig.fault("lose_reply", times=2)

    assert [(await rig.send()).outcome for _ in range(3)] == ["unknown", "unknown", "paid"]
    assert len((await rig.http.get(f"{rig.url}/_faults")).json()) == 2


async def test_a_key_with_another_body_is_refused(rig):
    charge = await rig.prepared("sandbox_config")
    await rig.gateway.send(charge)

    answer = await rig.gateway.send(replace(charge, method=rig.charge().method))

    assert "idempotency_error" in answer.reason
    assert await rig.outcomes() == ["declined"]


async def test_requests_over_the_limit_get_a_429(rig):
    await rig.control("config", requests_per_second=0.01)
    await rig.prepared()

    with pytest.raises(TryLater, match="429"):
        await rig.prepared()


async def test_a_webhook_that_is_refused_comes_again(rig):
    await rig.control("config", webhook_early=False)
    rig.tap.refusals_left = 1

    await rig.send()

    await rig.until(lambda: rig.tap.webhooks)
    assert rig.tap.refusals_left == 0


async def test_webhooks_can_be_dropped(rig):
    await rig.control("config", webhook_drop=True)

    await rig.send()

    assert rig.tap.webhooks == []


async def test_late_webhooks_are_held_back_and_counted(rig):
    await rig.control("config", webhook_early=False, webhook_late=True)

    await rig.send()

    assert rig.tap.webhooks == []
    assert (await rig.http.get(f"{rig.url}/_webhooks")).json()["late"] >= 1


async def test_webhooks_can_be_reordered(rig):
    await rig.control("config", webhook_early=False, webhook_reorder=True, seed=1)

    sent = [paid.gateway_id for paid in await asyncio.gather(*(rig.send() for _ in range(10)))]

    await rig.until(lambda: len(rig.tap.webhooks) == 10)
    arrived = [news.payment_id for news in rig.news("payment")]
    assert arrived != sent
    assert sorted(arrived) == sorted(sent)


@pytest.mark.parametrize(
    ("route", "body", "status", "named"),
    [
        ("faults", {"fault": "fire"}, 400, "fault"),
        ("faults", {"fault": "down", "gateway": "strip"}, 404, "stripe"),
        ("script", {"subscription": "s", "tokens": ["sandbox_nope"]}, 400, "tokens.0"),
        ("config", {"latencey": 1}, 400, "latencey"),
        ("settle", {"subscription": "nobody"}, 404, "nobody"),
        ("bounce", {"subscription": "s", "token": "sandbox_paid"}, 400, "token"),
    ],
)
async def test_a_bad_control_request_names_its_fault(rig, route, body, status, named):
    reply = await rig.http.post(f"{rig.url}/_{route}", json=body)

    assert reply.status_code == status
    assert named in reply.json()["error"]["message"]


async def test_a_description_stays_text_on_the_page(rig):
    _, opened = await rig.open_page(description="<script>alert(1)</script>")

    html = (await rig.http.get(opened.url)).text

    assert "&lt;script&gt;" in html
    assert "<script" not in html


@asynccontextmanager
async def sandbox_until_killed(http, state):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "duely.sandbox", "--port", str(port), "--state", state]
    with subprocess.Popen(command) as process:
        try:
            while True:
                assert process.poll() is None
                try:
                    await http.get(f"http://127.0.0.1:{port}/_faults")
                    break
                except httpx2.ConnectError:
                    await asyncio.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def test_the_record_and_the_keys_survive_kill_9_and_a_torn_write(rig, tmp_path):
    state = tmp_path / "sandbox.jsonl"
    async with sandbox_until_killed(rig.http, state) as rig.url:
        rig.gateway = rig.connect(api_base=rig.url)
        charge = await rig.prepared()
        paid = await rig.gateway.send(charge)
    with state.open("a") as journal:
        journal.write('[["charges", {"id": "ch_')

    async with sandbox_until_killed(rig.http, state) as rig.url:
        rig.gateway = rig.connect(api_base=rig.url)
        assert await rig.gateway.send(charge) == paid
        await rig.send("sandbox_soft")

    async with sandbox_until_killed(rig.http, state) as rig.url:
        rig.gateway = rig.connect(api_base=rig.url)
        assert await rig.gateway.look_up(replace(charge, gateway_id=None)) == paid
        assert await rig.outcomes() == ["paid", "declined"]
