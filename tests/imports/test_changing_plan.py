from tests.support.servers import eventually


async def test_an_upgrade_in_the_imported_period_is_charged_once_and_can_be_refunded(moving):
    story = await moving.imported(
        order_shipping="0", order_shipping_tax="0", order_total="43.30", shipping_method=""
    )
    assert await moving.verdict(story, old_system_stopped=True) == "activated"

    await story.change({"lines": [{"name": "Larger", "unit_price": "500.00"}]})
    await story.command("refund", cycle=0, change=1)

    [change] = (await story.show()).changes
    assert (change.number, change.status) == (0, "paid")
    assert [outcome for _, outcome in await story.charges()] == ["paid"]
    [refund] = await eventually(
        lambda: moving.stack.sandbox.get("/_refunds", subscription=story.id)
    )
    assert refund["amount"] == str(change.total)
