import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from duely.ledger.tables.subscriptions import subscriptions
from duely.operations.safeguards import charging
from tests.support.servers import eventually, free_port
from tests.support.signups import SOFT, card
from tests.support.webhooks import SECRET

RULES = Path(__file__).parents[2] / "deploy" / "alerts.yml"


async def test_a_worker_reports_outcomes_and_all_that_is_waiting(own_stack):
    port = free_port()
    worker = {"metrics_port": port, "sweep_seconds": 0.2, "overdue_seconds": 0.5}
    dead = {"endpoints": {"dead": {"url": f"http://127.0.0.1:{free_port()}", "secret": SECRET}}}
    async with own_stack(worker=worker, webhooks=dead) as stack, httpx2.AsyncClient() as http:

        async def scrape():
            text = (await http.get(f"http://127.0.0.1:{port}/metrics")).text
            return {
                (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
                for family in text_string_to_metric_families(text)
                for sample in family.samples
            }

        async def when(key, condition):
            async def probe():
                scraped = await scrape()
                return key in scraped and condition(scraped[key]) and scraped

            return await eventually(probe)

        before = await when(("duely_charging_stopped", "staff"), lambda value: value == 0)
        paying, pending = await stack.subscribe(), await stack.subscribe("sandbox_pending")
        await paying.advance(days=35)
        await pending.settle(1, 1, "paid", payment_id="pi_1")
        await stack.subscribe(SOFT)
        lost = stack.story(payment_method=card("sandbox_paid", "adyen"))
        await lost.sandbox("/_faults", fault="error_500", times=None)
        await stack.client.temporal.start_workflow(
            "Subscription", lost.signup, id=lost.workflow.id, task_queue="duely"
        )
        await when(("duely_unknown_attempts", "adyen"), lambda count: count == 1)
        await charging.stop(stack.services, "A drill.", "ann")
        async with stack.services.ledger.statement() as connection:
            late = update(subscriptions).filter_by(id=paying.id)
            await connection.execute(late.values(wake_at=datetime.now(UTC) - timedelta(hours=1)))

        after = await when(("duely_renewal_lag_seconds",), lambda lag: lag >= 3600)

    rises = {
        key[1:]: after[key] - before[key]
        for key in after
        if key[0] == "duely_attempts_total" and after[key] != before[key]
    }
    assert rises == {
        ("", "stripe", "paid"): 3,
        ("", "stripe", "pending"): 1,
        ("soft", "stripe", "declined"): 1,
    }
    assert after["duely_charging_stopped", "staff"] == 1
    assert after["duely_open_alerts", "charging_stopped"] == 1
    assert after["duely_outbox_age_seconds", "webhook/dead"] > 0.5
    assert after["duely_outbox_age_seconds", "refund"] == 0
    assert set(re.findall(r"duely_\w+", RULES.read_text())) <= {key[0] for key in after}
