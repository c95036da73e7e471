from duely.billing.effects import Kind
from duely.operations.notifications.events_feed import read_feed


async def test_the_order_of_an_upgrade_before_the_first_renewal_comes_with_its_event(moving):
    story = await moving.imported(
        order_shipping="0", order_shipping_tax="0", order_total="43.30", shipping_method=""
    )
    assert await moving.verdict(story, old_system_stopped=True) == "activated"
    await story.change({"lines": [{"name": "Larger", "unit_price": "500.00"}]})

    wanted = {"subscription": story.id, "kinds": [Kind.ORDER_PLACED]}
    while (feed := await read_feed(moving.stack.services, **wanted)).has_more:
        pass

    [event] = feed.events
    assert (event.data.order.cycle, event.data.order.change) == (0, 1)
