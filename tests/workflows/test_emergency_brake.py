import asyncio

from duely.operations.safeguards import charging
from duely.operations.subscriptions.show import open_alerts
from tests.support.cli import run_cli


async def test_stopping_holds_every_charge_and_starting_loses_none(own_stack):
    async with own_stack() as stack:
        story = await stack.subscribe(first_cycle="paid")
        assert (await run_cli(stack, "charging", "stop", "--json")).json["stopped"]

        await story.workflow.signal("advance", {"days": 35})
        await story.shown_when(lambda view: len(view.cycles) == 2)
        await asyncio.sleep(1.5)
        assert await story.charges() == []

        await run_cli(stack, "charging", "start")

        view = await story.shown_when(lambda view: view.cycles[1].status == "paid")
        assert (len(view.cycles[1].attempts), await story.charges()) == (1, [(2, "paid")])
        assert await open_alerts(stack.services) == []


async def test_it_trips_by_itself_when_one_subscription_is_charged_implausibly_often(own_stack):
    async with own_stack(billing={"most_charges_a_day": 2}) as stack:
        daily = await stack.subscribe(interval="1 day")
        await daily.advance(days=4)
        assert not (await charging.status(stack.services)).stopped

        story = await stack.subscribe()
        for hour in (10, 11, 12):
            await story.reschedule(f"2027-03-01T{hour}:00:00Z")
            await story.advance(to=f"2027-03-01T{hour}:30:00Z")

        [alert] = await open_alerts(stack.services)
        assert f"{story.id} was charged 3 times in a day" in alert.message
        assert (await charging.status(stack.services)).stopped


async def test_staff_retry_all_config_declines_at_once(own_stack):
    async with own_stack() as stack:
        stories = [await stack.renewing_on_1_march() for _ in range(2)]
        for story in stories:
            await story.sandbox("/_faults", fault="unauthorized")
            assert (await story.advance(days=28)).status == "past_due"
        signup = stack.story()
        await signup.sandbox("/_faults", fault="unauthorized")
        assert (await signup.subscribe()).decline.decline_class == "config"

        assert (await run_cli(stack, "charging", "retry-config", "--json")).json == {"retried": 2}

        for story in stories:
            await story.shown_when(lambda view: view.status == "active")
            assert await story.charges() == [(2, "paid")]
        assert await signup.charges() == []
        assert await open_alerts(stack.services) == []
