"""Its period is cycle 0, which the buttons have to name like any other."""

from duely.billing.events import Reversed
from duely.billing.orders.cycle import Ticket
from duely.operations.subscriptions.send_command import post_event
from tests.billing.stories import BOUNCE, priced
from tests.imports.exports import Moving


async def test_after_its_bounce_the_portal_opens_and_staff_can_retry_it(shop, operator, tmp_path):
    moving = Moving(shop, tmp_path)
    story = await moving.imported(
        order_shipping="0", order_shipping_tax="0", order_total="43.30", shipping_method=""
    )
    assert await moving.verdict(story, old_system_stopped=True) == "activated"
    await story.change({"lines": priced("500.00")})
    bounced = Reversed(ticket=Ticket(cycle=0, change=1, attempt=1), bounce=BOUNCE)
    await post_event(shop.services, story.id, "bounce", bounced, "stripe")
    await story.shown_when(lambda view: view.status == "past_due")

    assert (await shop.http.get(await shop.link(story, "portal"))).status_code == 200
    await operator.press(f"/subscriptions/{story.id}", "Charge plan change 1 now")
    await story.shown_when(lambda view: view.status == "active")
    assert [outcome for _, outcome in await story.charges()] == ["paid", "paid"]
