"""`duely refund` and `duely check`."""

from duely.ledger import brake
from tests.support.cli import run_cli
from tests.support.servers import eventually, free_port


def findings(ran):
    return {check["name"]: check for check in ran.json["checks"]}


def not_ready(ran):
    return {name: check["message"] for name, check in findings(ran).items() if not check["ready"]}


async def test_refund_waits_for_the_gateway_and_refuses_a_repeat(shop, gateway):
    story = await shop.subscribe(gateway)
    refund = ("refund", story.id, "--cycle", 1, "--amount", "5", "--json")

    first, again = [await run_cli(shop.stack, *refund) for _ in range(2)]

    [made] = first.json["cycles"][0]["refunds"]
    assert (first.status, made["amount"], made["status"]) == (0, "5.00", "succeeded")
    assert (again.status, again.error["code"]) == (1, "already_refunded")
    assert len(await shop.sandbox.get("/_refunds", subscription=story.id)) == 1


async def test_a_refund_that_the_gateway_refuses_exits_1(shop, gateway):
    story = await shop.subscribe(gateway)
    async with shop.webhooks(drop=1):
        await story.sandbox("/_dashboard_refund")

    ran = await run_cli(shop.stack, "refund", story.id, "--cycle", 1)

    assert ran.status == 1
    assert "The gateway did not make the refund" in ran.err


async def test_check_passes_on_a_running_stack(shop):
    async def passed():
        ran = await run_cli(shop.stack, "check", "--json")
        return ran.status == 0 and ran

    ran = await eventually(passed, seconds=20)

    assert findings(ran).keys() >= {"database", "temporal", "workers", "mail", "stripe", "adyen"}


async def test_check_says_what_to_run_before_any_worker_has_started(idle_shop):
    ran = await run_cli(idle_shop.stack, "check", "--json")

    faults = not_ready(ran)
    assert (ran.status, faults.keys()) == (1, {"temporal", "workers"})
    assert "duely migrate" in faults["temporal"]
    assert "duely worker" in faults["workers"]


async def test_check_tells_of_a_stop_to_charging(idle_shop):
    async with idle_shop.services.ledger.transaction() as connection:
        await brake.pull(connection, "staff", "Prices look wrong.", "ada")

    ran = await run_cli(idle_shop.stack, "check", "--json")

    assert not_ready(ran)["database"] == "Charging is stopped. Prices look wrong."


async def test_check_reports_every_part_while_the_ledger_is_down(shop):
    nothing_there = free_port()
    broken = {
        "DUELY_DATABASE_URL": f"postgresql://duely:hunter2@127.0.0.1:{nothing_there}/duely",
        "DUELY_STRIPE__API_KEY": "sk_live_hunter2",
        "DUELY_MAIL__SMTP_HOST": "127.0.0.1",
        "DUELY_MAIL__SMTP_PORT": str(nothing_there),
        "DUELY_MAIL__SENDER": "shop@example.com",
        "TEMPORAL_NAMESPACE": "mistyped",
    }

    ran = await run_cli(shop.stack, "check", "--json", env=broken)

    faults = not_ready(ran)
    assert (ran.status, faults.keys()) == (1, {"database", "temporal", "workers", "mail", "stripe"})
    assert "mistyped" in faults["temporal"]
    assert "hunter2" not in ran.out + ran.err
