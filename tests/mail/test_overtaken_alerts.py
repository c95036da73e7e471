from duely.operations.notifications.mail_delivery import CHANNELS
from duely.operations.outbox.relay import drain
from duely.operations.safeguards import charging
from duely.operations.safeguards.guards import stop_charging
from tests.support.storefront import STAFF, text_of


async def test_staff_are_not_told_to_adopt_a_ledger_that_they_have_adopted(own_shop):
    async with own_shop(with_worker=False) as shop:
        async with shop.services.ledger.transaction() as connection:
            await stop_charging(shop.services, connection, "foreign", "Adopt it.", "duely")
        await charging.stop(shop.services, "A wrong price.", "ann")

        await charging.release(shop.services, ["foreign"], "repair")
        await drain(shop.services, *CHANNELS)

        [mail] = shop.smtp.to(STAFF)
        assert "A wrong price." in text_of(mail)
