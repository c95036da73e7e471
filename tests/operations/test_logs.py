import json
import logging

import pytest
import structlog

from duely.operations.monitoring.logs import configure_logging
from tests.operations import people
from tests.support.api import bearing, open_api
from tests.support.webhooks import SECRET


@pytest.fixture
def log(capsys):
    """Gives a function that starts logging as a worker does, and undoes that afterwards."""
    root, config = logging.getLogger(), structlog.get_config()
    handlers = root.handlers[:]
    yield configure_logging
    root.handlers[:] = handlers
    structlog.configure(**config)


async def test_a_whole_story_with_its_failures_logs_nothing_personal_or_secret(
    hooked_shop, log, capsys
):
    wrong_key = "duely_test_guessed"
    async with hooked_shop(log_level="debug") as shop, open_api(shop) as api:
        log(shop.settings)
        await shop.sandbox.post("/_config", webhook_base=shop.settings.web.base_url)
        shop.receiver.status = 500
        story, links = await people.recover_and_save_another_card(shop)
        await shop.http.get(links[0] + "x")
        await shop.http.post("/webhooks/stripe", json=people.SIGNUP)
        await shop.http.get("/v1/subscriptions", headers=bearing(wrong_key))
        await api.post("/v1/subscriptions", json=story.signup | {"currency": people.EMAIL})
        await story.workflow.signal("set_method", {"payment_method": people.ADDRESS})
        shop.smtp.refusals[people.EMAIL] = f"550 {people.EMAIL} is unknown"
        await story.sandbox("/_faults", fault="lose_reply")
        await story.advance(days=35)
        await story.shown_when(lambda view: view.alerts)

    text = capsys.readouterr().err
    lines = [json.loads(line) for line in text.splitlines()]
    booked = [line for line in lines if line["event"] == "attempt booked"]
    assert [
        (line["cycle"], line["outcome"], line["decline_class"])
        for line in booked
        if line["subscription"] == story.id
    ] == [(1, "declined", "hard"), (1, "paid", ""), (2, "paid", "")]
    assert {"alert raised", "not delivered yet", "a webhook was refused"} <= {
        line["event"] for line in lines
    }
    assert people.details_in(text) == []
    stripe = shop.settings.gateways["stripe"]
    secrets = [SECRET, wrong_key, stripe["api_key"], stripe["webhook_secret"]]
    secrets += [api.headers["authorization"].split()[1], *(link[-30:] for link in links)]
    assert [secret for secret in secrets if secret in text] == []
