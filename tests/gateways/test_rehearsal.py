"""`duely check --charge`: the real command, adapters and web process, against the sandbox."""

import asyncio
import re
from decimal import Decimal

import pytest
from sqlalchemy import func, select

from duely.gateways.http import HttpGateway
from duely.gateways.protocol import Gateway
from duely.gateways.rehearsal import SUBSCRIPTION
from duely.ledger.schema import whole_schema
from duely.operations.outbox.relay import drain
from duely.operations.payments import gateway_webhooks
from duely.operations.rehearsal.rehearse import rehearse
from duely.operations.rehearsal.script import Choices
from duely.operations.rehearsal.waiting import Patience
from duely.sandbox.vault import Vault
from duely.settings import installed_gateways
from tests.support.cli import run_cli
from tests.support.storefront import open_storefront

pytestmark = pytest.mark.usefixtures("fresh_sandbox")

STEPS = ["account", "saved method", "charge", "same key", "look-up", "decline", "refund"]
STEPS += ["hosted page", "webhook"]
SKIPPED = {
    "adyen": {"look-up"},
    "authorizenet": {"same key"},
    "braintree": {"same key"},
    "cybersource": {"same key", "webhook"},
    "http": {"same key"},
    "woopayments": {"same key", "webhook"},
}
OWN_CARDS = {"customer": "cus_1", "token": "sandbox_paid", "declining_token": "sandbox_soft"}


@pytest.fixture(scope="module")
async def shop(temporal, tmp_path_factory):
    home = tmp_path_factory.mktemp("rehearsal")
    async with open_storefront(
        temporal, home, uses=installed_gateways(), with_worker=False
    ) as shop:
        yield shop


@pytest.fixture
async def fresh_sandbox(shop):
    """Webhooks come before the reply, so a step that waits for none cannot miss one."""
    await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url, webhook_early=1)
    await shop.sandbox.http.delete("/_faults")


async def rehearsed(shop, gateway, **choices):
    """Each step by name. It plays the person whom Mollie's test mode needs."""
    if gateway not in shop.settings.gateways:
        pytest.skip(f"the SDK of {gateway} is not installed")
    async with asyncio.TaskGroup() as person:

        def hear(text):
            if asked := re.fullmatch(r"Open (\S+) and choose (\w+)", text):
                person.create_task(shop.http.post(asked[1], data={"status": asked[2].lower()}))

        steps = await rehearse(shop.services, gateway, Choices(**choices), lambda _: None, hear)
    return {step.name: step for step in steps}


async def record(shop):
    return await shop.sandbox.get("/_charges", subscription=SUBSCRIPTION)


def failures(steps):
    return {name: step.message for name, step in steps.items() if step.result == "failed"}


async def rows_in_ledger(shop):
    async with shop.services.ledger.reading() as connection:
        return {
            name: await connection.scalar(select(func.count()).select_from(table))
            for name, table in whole_schema().tables.items()
            if name not in ("outbox", "payment_news")
        }


async def test_it_passes_twice_and_leaves_nothing_behind(shop, gateway_name):
    choices = OWN_CARDS if gateway_name in ("http", "woopayments") else {}
    rows = await rows_in_ledger(shop)

    for _ in range(2):
        before = len(await record(shop))
        steps = await rehearsed(shop, gateway_name, **choices)

        assert failures(steps) == {}
        assert list(steps)[: len(STEPS)] == STEPS
        skipped = {name for name, step in steps.items() if step.result == "skipped"}
        assert skipped == SKIPPED.get(gateway_name, set())
        paid, declined, *others = (await record(shop))[before:]
        assert (paid["outcome"], declined["outcome"]) == ("paid", "declined")
        assert [row["dispute"] for row in others] == ["open"] * (gateway_name == "braintree")
        # WooPayments' refunds are in the shop's record, and go with its orders.
        assert Decimal(paid["held"]) == 0 or gateway_name == "woopayments"

    for channel in gateway_webhooks.CHANNELS:
        await drain(shop.services, channel)
    assert await rows_in_ledger(shop) == rows
    assert await shop.sandbox.get("/_shop/orders") == []
    outbox = whole_schema().tables["outbox"]
    async with shop.services.ledger.reading() as connection:
        waiting = set(await connection.scalars(select(outbox.c.channel)))
    assert waiting <= {gateway_webhooks.NEWS, gateway_webhooks.HINTS}


async def test_the_command_prints_a_line_for_each_step(shop):
    ran = await run_cli(shop, "check", "--charge", "authorizenet")

    *lines, _, summary = ran.out.splitlines()
    assert (ran.status, summary) == (0, "authorizenet: 8 passed, 1 skipped")
    assert [line[:14].strip() for line in lines] == STEPS
    assert "skipped  This gateway has no idempotency key" in lines[3]


async def test_a_failure_has_the_gateways_words_and_what_needs_it_is_skipped(shop):
    card = ["--customer", "cus_1", "--token", "pm_card_chargeCustomerFail"]
    ran = await run_cli(shop, "check", "--charge", "stripe", *card, "--json")

    checks = {check["name"]: check for check in ran.json["checks"]}
    assert (ran.status, ran.json["ready"], checks["charge"]["ready"]) == (1, False, False)
    assert re.search(r"generic_decline \(soft\): .*declined", checks["charge"]["message"])
    skipped = [name for name, check in checks.items() if check["ready"] is None]
    assert skipped == ["same key", "look-up", "refund", "webhook"]


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ("mollie", {"DUELY_MOLLIE__API_KEY": "live_1"}, "live credentials in test mode"),
        ("http --token sandbox_paid", {"DUELY_HTTP__LIVE": "true"}, "live credentials"),
        ("acme", {}, "charge: must be a gateway that has settings"),
        ("woopayments", {}, "token: Only the shop can save"),
        ("stripe --token pm_card_visa", {}, "payment_method.customer"),
        ("stripe --customer cus_1", {}, "customer: give the token"),
        ("http --token 4242424242424242", {}, "looks like a card number"),
        ("paypal --currency KWD", {}, "does not take KWD"),
        ("braintree --declining-amount 1.001", {}, "declining_amount"),
        ("stripe --wait 601", {}, "wait"),
    ],
)
async def test_it_is_refused_before_any_call(shop, arguments, env, message):
    await shop.sandbox.post("/_faults", fault="down")

    ran = await run_cli(shop, "check", "--charge", *arguments.split(), "--json", env=env)

    assert ran.status == 2
    assert message in ran.error["message"]
    assert len(await shop.sandbox.get("/_faults")) == 1


async def test_live_mode_is_refused_before_its_ledger_is_opened(shop, dead_address):
    database = dead_address.replace("http", "postgresql") + "/live"
    env = {"DUELY_MODE": "live", "DUELY_DATABASE_URL": database}

    ran = await run_cli(shop, "check", "--charge", "stripe", "--json", env=env)

    assert (ran.status, ran.error["code"]) == (1, "live_mode")


async def test_its_options_mean_nothing_without_a_gateway(shop):
    ran = await run_cli(shop, "check", "--token", "sandbox_paid", "--json")

    assert (ran.status, ran.error["code"]) == (2, "invalid_input")


async def test_nothing_is_charged_at_an_account_that_is_not_ready(shop):
    await shop.sandbox.post("/_faults", fault="unauthorized", call="any")
    before = await record(shop)

    steps = await rehearsed(shop, "http", **OWN_CARDS)

    assert [step.result for step in steps.values()] == ["failed"] + ["skipped"] * 8
    assert await record(shop) == before


async def test_a_gateway_that_forgets_the_key_fails(shop, monkeypatch):
    monkeypatch.setattr("duely.sandbox.keys.Keys.recall", lambda *_: None)

    steps = await rehearsed(shop, "adyen")

    assert list(failures(steps)) == ["same key"]
    assert "a second payment" in steps["same key"].message


@pytest.mark.parametrize(
    ("token", "result", "message"),
    [
        (None, "skipped", "--declining-token"),
        ("sandbox_paid", "failed", "should be declined was paid"),
        ("sandbox_config", "failed", "should be an ordinary decline"),
    ],
)
async def test_only_an_ordinary_decline_passes(shop, token, result, message):
    steps = await rehearsed(shop, "http", token="sandbox_paid", declining_token=token)

    assert steps["decline"].result == result
    assert message in steps["decline"].message


async def test_without_webhooks_it_says_what_to_set_up(shop):
    await shop.sandbox.post("/_config", webhook_base=None)

    steps = await rehearsed(shop, "adyen", wait=0)

    assert list(failures(steps)) == ["refund", "webhook"]
    url = f"{shop.settings.web.base_url}/webhooks/adyen"
    assert f"add a standard webhook for {url}" in steps["webhook"].message


async def test_a_webhook_with_the_wrong_signature_does_not_pass(shop, monkeypatch):
    monkeypatch.setattr("duely.sandbox.vault._SECRET", b"another secret")
    monkeypatch.setattr("duely.sandbox.webhooks._WAITS_AFTER_FAILURE", ())

    steps = await rehearsed(shop, "http", wait=0, **OWN_CARDS)

    assert list(failures(steps)) == ["webhook"]
    assert "duely serve refused it: the webhook-signature" in steps["webhook"].message


async def test_a_webhook_about_another_payment_does_not_pass(shop, monkeypatch):
    def of_another(vault, _):
        vault._notify("charge.changed", reference="f" * 20)

    monkeypatch.setattr(Vault, "changed", of_another)
    monkeypatch.setattr(Vault, "refund_changed", of_another)

    steps = await rehearsed(shop, "http", wait=0, **OWN_CARDS)

    assert list(failures(steps)) == ["webhook"]
    assert "None about this rehearsal came" in steps["webhook"].message


async def test_a_payment_that_nobody_ends_does_not_pass(shop):
    steps = await rehearsed(shop, "http", token="sandbox_pending", wait=0)

    assert list(failures(steps)) == ["charge"]
    assert "still pending" in steps["charge"].message


async def test_a_reply_that_the_adapter_cannot_read_hides_no_later_step(shop, monkeypatch):
    async def unreadable(*_):
        raise KeyError("status")

    monkeypatch.setattr(HttpGateway, "refund", unreadable)

    steps = await rehearsed(shop, "http", **OWN_CARDS)

    assert list(failures(steps)) == ["refund"]
    assert steps["webhook"].result == "passed"


async def test_an_adapter_without_the_optional_parts_has_those_steps_skipped(shop, monkeypatch):
    monkeypatch.setattr("duely.gateways.rehearsal.find_spec", lambda _: None)
    for method in ("look_up", "refund", "open_page", "read_webhook"):
        monkeypatch.setattr(HttpGateway, method, getattr(Gateway, method))

    steps = await rehearsed(shop, "http", **OWN_CARDS)

    passed = [name for name, step in steps.items() if step.result == "passed"]
    assert (passed, failures(steps)) == (["account", "saved method", "charge", "decline"], {})


async def test_a_wait_is_announced_and_ends(monkeypatch):
    monkeypatch.setattr("duely.operations.rehearsal.waiting.FIRST_WORD", 0)
    said = []

    async for _ in Patience(600, said.append).tries("a webhook"):
        if said:
            break

    assert said[0].startswith("Waiting for a webhook")
    assert len([_ async for _ in Patience(0, said.append).tries("a webhook")]) == 1
