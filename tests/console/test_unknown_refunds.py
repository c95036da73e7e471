from datetime import UTC, datetime

from duely.billing.effects import AlertKind, RaiseAlert
from duely.billing.orders.cycle import Ticket
from duely.billing.payments.refunds import unknown_refund_key
from duely.ledger import timeline
from tests.console.conftest import desk_at
from tests.support.cli import run_cli
from tests.support.signups import card
from tests.support.storefront import open_storefront


async def with_a_refund_in_doubt(shop):
    """Adyen confirms a refund by webhook alone, and this shop gets none."""
    story = await shop.subscribe(payment_method=card("sandbox_paid", "adyen"))
    await story.refund(1)
    ticket = Ticket(cycle=1, attempt=1)
    key = unknown_refund_key(story.id, ticket, 1)
    alert = RaiseAlert(datetime.now(UTC), key, AlertKind.UNKNOWN_REFUND, "Look", ticket)
    async with shop.services.ledger.transaction() as connection:
        await timeline.raise_alert(connection, story.id, alert)
    return story


async def refund_and_alerts(story):
    view = await story.show()
    return view.cycles[0].refunds[0].status, [alert.kind for alert in view.alerts]


async def test_it_is_settled_from_the_inbox_or_the_command_line_and_never_dismissed(
    temporal, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    async with open_storefront(temporal, tmp_path) as shop, desk_at(shop) as desk:
        story = await with_a_refund_in_doubt(shop)
        offered = (await desk.forms("/alerts")).keys() - {"Sign out", "Stop all charging"}
        assert offered == {"It was refunded", "No money went back"}
        assert "this refund of €20.00" in await desk.dialog("/alerts", "It was refunded")
        await desk.press("/alerts", "It was refunded")
        assert await refund_and_alerts(story) == ("succeeded", [])

        story = await with_a_refund_in_doubt(shop)
        options = ["--cycle", 1, "--refund", 1, "--outcome", "succeeded"]
        assert (await run_cli(shop, "settle-refund", story.id, *options)).status == 0
        assert await refund_and_alerts(story) == ("succeeded", [])
