from pathlib import Path

from duely.billing.effects import AlertKind
from duely.operations.background.channels import channels
from duely.operations.monitoring.readiness import check_readiness
from duely.operations.outbox.relay import drain
from duely.operations.safeguards import charging
from duely.operations.safeguards.guards import stop_charging, stop_for_restore
from duely.sandbox.app import create_app
from duely.sandbox.shops import shop_settings
from tests.support.servers import eventually, serving
from tests.support.storefront import STAFF, text_of


async def deliver_all(shop):
    for channel in channels(shop.settings):
        await drain(shop.services, channel)


def heard(shop):
    alerts = [event["data"] for event in shop.receiver.events if event["type"] == "alert.raised"]
    return [text_of(mail) for mail in shop.smtp.to(STAFF)], alerts


def test_the_manual_says_what_to_do_about_each_kind():
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert [kind for kind in AlertKind if f"\n| `{kind}` |" not in manual] == []


async def test_a_restored_ledger_sends_its_alert_and_nothing_else(hooked_shop):
    async with hooked_shop(with_worker=False) as shop:
        await charging.stop(shop.services, "A wrong price.", "ann")
        await charging.stop(shop.services, "Again.", "bob")
        await deliver_all(shop)
        [mail], [event] = heard(shop)
        assert "A wrong price." in mail
        assert (event["actor"], event["subscription"]) == ("ann", None)
        assert event["details"] == {"alert": "charging_stopped"}

        await stop_for_restore(shop.services)
        async with shop.worker():
            await shop.subscribe(trial_days=3)
            await shop.receiver.has(2)
        await deliver_all(shop)

        mails, events = heard(shop)
        assert "duely repair" in mails[1]
        assert "duely repair" in events[1]["text"]
        assert (len(shop.smtp.received), len(shop.receiver.events)) == (2, 2)


async def test_a_staging_copy_sends_not_even_an_alert(hooked_shop):
    async with hooked_shop(with_worker=False) as shop:
        await stop_for_restore(shop.services)
        async with shop.services.ledger.transaction() as connection:
            await stop_charging(shop.services, connection, "foreign", "A copy.", "duely")

        await deliver_all(shop)

        assert (shop.smtp.offered, shop.receiver.calls) == ([], 0)


async def test_staff_hear_of_a_shop_that_refuses_duely_and_check_names_it(hooked_shop):
    async with serving(create_app()) as url:
        settings = shop_settings(url) | {"consumer_secret": "cs_wrong"}
        async with hooked_shop(shop=settings) as shop:
            await shop.subscribe()

            async def told():
                return all(any("for the shop" in str(one) for one in each) for each in heard(shop))

            await eventually(told)
            findings = {
                finding.name: finding.ready for finding in await check_readiness(shop.settings)
            }
            assert (findings["shop"], findings["database"]) == (False, True)
