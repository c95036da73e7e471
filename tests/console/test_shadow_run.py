from tests.imports.exports import Moving
from tests.imports.test_old_systems import in_stripe, seconds


async def test_a_dormant_import_is_compared_with_its_old_system(shop, operator, tmp_path):
    moving = Moving(shop, tmp_path)
    story = await in_stripe(moving)
    await moving.import_from("stripe")
    invoice = {"id": "in_1", "created": seconds(10), "total": 4100, "status": "paid"}
    await in_stripe(moving, id=story.id, latest_invoice=invoice)

    assert "Compare with the old system" in await operator.text(f"/subscriptions/{story.id}")
    page = await operator.text(f"/subscriptions/{story.id}/shadow")
    assert "41.00 EUR" in page and "40.00 EUR" in page
