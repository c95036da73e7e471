"""What the Temporal UI shows of a subscription, and what its buttons do."""

import json
from datetime import timedelta
from uuid import uuid4

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowExecutionStatus as RunStatus
from temporalio.client import WorkflowUpdateStage
from temporalio.service import RPCError

from duely.client import Refused
from duely.ledger import outbox
from duely.operations.background import restarts
from tests.support.runs import replay, runs_of, steps_in, temporal_cli
from tests.support.servers import eventually
from tests.support.signups import SOFT, STOLEN, card


async def details_of(story):
    """The Markdown of the User Metadata tab."""
    metadata = await story.workflow.query(
        "__temporal_workflow_metadata", result_type=WorkflowMetadata
    )
    return metadata.current_details


async def details_with(story, words):
    async def probe():
        return words in (details := await details_of(story)) and details

    return await eventually(probe)


async def waits_with_label(story, words):
    async def probe():
        events = (await story.workflow.fetch_history()).events
        timers = {e.event_id: e for e in events if e.HasField("timer_started_event_attributes")}
        for event in events:
            timers.pop(event.timer_fired_event_attributes.started_event_id, None)
            timers.pop(event.timer_canceled_event_attributes.started_event_id, None)
        return any(words in timer.user_metadata.summary.data.decode() for timer in timers.values())

    await eventually(probe)


async def reaches(workflow, status):
    async def probe():
        return (await workflow.describe()).status is status

    await eventually(probe)


async def listed(stack, query):
    return [run async for run in stack.client.temporal.list_workflows(query)]


async def roll_over(story):
    """By wake-ups, which are no commands."""
    runs = len(await runs_of(story))

    async def has_rolled_over():
        await story.workflow.signal("wake")
        return len(await runs_of(story)) > runs

    await eventually(has_rolled_over)


async def test_a_run_says_what_it_waits_for_and_what_came_of_the_last_command(stack):
    story = await stack.renewed_on_1_march(SOFT)
    await story.advance(days=1)
    await waits_with_label(story, "Retry 2 of 4 after insufficient_funds (5 Mar 2027 09:00 UTC)")

    await story.workflow.signal("pause")
    await details_with(story, "**Last command:** pause, by signal on 2 Mar 2027")
    await roll_over(story)
    details = await details_with(story, "**Past due**")
    assert "Retry 2 of 4 after insufficient_funds" in details
    assert "5 Mar 2027 09:00 UTC" in details
    assert "Refused (wrong_status): Cannot pause: the subscription is past due" in details

    await story.renew_now()
    assert "Accepted, and its charge was declined (insufficient_funds)" in await details_of(story)
    with pytest.raises(Refused):
        await story.resume()
    assert "**Last command:** resume, by update" in await details_of(story)
    await story.command("update", name="Grace Example", actor="grace@example.com")
    details = await details_of(story)
    assert "**Last command:** update, by update" in details
    assert "**Result:** Accepted\n" in details
    assert "grace" not in details.lower()

    runs = await runs_of(story)
    steps = [step for run in reversed(runs) for step in steps_in(run)]
    assert steps[:4] == [
        "Command: sign_up",
        "Command: advance",
        "Renew for cycle 2",
        "Read how the attempt ended",
    ]
    assert [step for step in steps if step.startswith("Refused")] == [
        "Refused pause: Cannot pause: the subscription is past due",
        "Refused resume: Cannot resume: the subscription is past due",
    ]
    await replay(runs)


async def test_what_a_signal_holds_stays_text_in_the_details(stack):
    story = await stack.subscribe()

    await story.workflow.signal("pause", {"[a](b) **c** <i>_d_</i> `e_f`": 1})
    await details_with(story, r"\[a\](b) \*\*c\*\* \<i\>\_d\_\</i\> \`e_f\`: unknown field")

    await story.workflow.signal("Grace Example", {"€" * 60 + str(n): 1 for n in range(10)})
    assert "Grace" not in await details_with(story, "**Last command:** unknown")
    await story.workflow.signal("skip", {"𝄞" * 59 + str(n): 1 for n in range(10)})
    await details_with(story, "**Last command:** skip")
    assert (await story.pause()).status == "paused"


async def test_a_refusal_that_quotes_its_input_stays_with_the_run_that_took_it(stack):
    story = await stack.subscribe()
    await story.workflow.signal("update", {"grace@example.com": "email"})
    await details_with(story, "grace@example.com: unknown field")

    await roll_over(story)

    assert "grace" not in await details_with(story, "Refused (invalid_input)")
    started = (await story.workflow.fetch_history()).events[0]
    assert b"grace" not in started.SerializeToString()


async def test_a_wait_with_no_date_has_a_label(stack):
    held = await stack.renewed_on_1_march(STOLEN)
    await held.advance(days=8)
    await waits_with_label(held, "On hold after stolen_card: nothing is billed until it is paid")

    paused = await stack.subscribe()
    await paused.pause()
    await waits_with_label(paused, "Paused until someone resumes it")

    await held.set_method(card("sandbox_pending"))
    await waits_with_label(held, "Wait for the bank to confirm the payment of cycle 2. Meanwhile")


async def test_the_list_forgets_that_someone_who_has_recovered_was_past_due(stack):
    story = await stack.renewed_on_1_march(SOFT)
    theirs = f"WorkflowId STARTS_WITH '{story.workflow.id}'"

    async def lists(query, *statuses):
        async def probe():
            runs = await listed(stack, f"{query} AND {theirs}")
            return [run.status for run in runs] == list(statuses)

        await eventually(probe)

    await roll_over(story)
    await lists('DuelyStatus="past_due"', RunStatus.RUNNING)

    await story.set_method(card())
    await lists('DuelyStatus="active" AND ExecutionStatus="Running"', RunStatus.RUNNING)
    await lists('DuelyStatus="past_due"')
    await lists('DuelyNextActionAt < "2027-03-31T00:00:00Z" AND ExecutionStatus="Running"')


async def test_a_run_that_closes_on_a_plain_renewal_spends_nothing_on_the_ui(stack):
    story = await stack.subscribe()
    await story.advance(days=300)

    _, *between, _ = await runs_of(story)
    events = [event for run in between for event in run.events]
    assert {step[:15] for run in between for step in steps_in(run)} <= {
        "Renew for cycle",
        "Command: advanc",
    }
    assert between
    for event in events:
        assert event.marker_recorded_event_attributes.marker_name != "core_patch"
        upserted = event.upsert_workflow_search_attributes_event_attributes.search_attributes
        assert "DuelyStatus" not in upserted.indexed_fields


async def test_request_cancellation_cancels_and_the_run_closes_when_the_period_is_over(stack):
    story = await stack.subscribe()

    await story.workflow.cancel()

    await waits_with_label(story, "Cancel when the last period is over")
    assert "**Last command:** cancel, by Request Cancellation" in await details_of(story)
    view = await story.show()
    assert view.cancel_at == view.paid_through
    assert "Temporal cancellation" in [entry.actor for entry in view.timeline]
    assert (await story.workflow.describe()).status is RunStatus.RUNNING

    assert (await story.advance(days=70)).status == "cancelled"
    await reaches(story.workflow, RunStatus.CANCELED)
    assert await story.charges() == [(1, "paid")]
    await replay(await runs_of(story))


async def test_an_undone_cancellation_leaves_a_run_that_can_be_cancelled_again(stack):
    story = await stack.subscribe()
    await story.workflow.cancel()
    await story.shown_when(lambda view: view.cancel_at)

    await story.cancel(undo=True)

    await waits_with_label(story, "Renew for cycle 2")
    events = (await story.workflow.fetch_history()).events
    assert not any(
        e.HasField("workflow_execution_cancel_requested_event_attributes") for e in events
    )
    await story.advance(days=31)
    await story.workflow.cancel()
    await story.shown_when(lambda view: view.cancel_at)
    assert (await story.advance(days=70)).status == "cancelled"
    assert await story.charges() == [(1, "paid"), (2, "paid")]


async def test_request_cancellation_stops_dunning_and_a_charge_that_has_not_got_through(stack):
    overdue = await stack.renewed_on_1_march(SOFT)
    await overdue.workflow.cancel()
    await overdue.shown_when(lambda view: view.status == "cancelled")
    await overdue.advance(days=30)
    assert await overdue.charges() == [(2, "declined")]

    story = await stack.subscribe(first_cycle="paid")
    await story.sandbox("/_faults", fault="rate_limit", times=None)
    update = await story.workflow.start_update(
        "command", {"type": "renew_now"}, wait_for_stage=WorkflowUpdateStage.ACCEPTED
    )
    await story.shown_when(lambda view: len(view.cycles) == 2)

    await story.workflow.cancel()

    assert (await update.result())["receipt"]["refusal"] is None
    await waits_with_label(story, "Cancel when the last period is over")
    assert await story.charges() == []
    await replay(await runs_of(story))


async def test_a_request_that_comes_before_any_worker_is_not_lost(own_stack):
    async with own_stack(with_worker=False, uses=("stripe",)) as stack:
        story = stack.story()
        await stack.client.temporal.start_workflow(
            "Subscription", story.signup, id=story.workflow.id, task_queue="duely"
        )
        await story.workflow.cancel()

        async with stack.worker():
            await reaches(story.workflow, RunStatus.CANCELED)
        assert ((await story.show()).status, await story.charges()) == ("cancelled", [])


async def test_a_cycle_that_is_asked_to_cancel_ends_as_its_charge_does(stack):
    story = await stack.subscribe(first_cycle="paid")
    await story.sandbox("/_faults", fault="hang", when="after", seconds=2)
    await story.workflow.signal("renew_now")
    await eventually(story.charges)
    cycle = stack.client.temporal.get_workflow_handle(f"{story.workflow.id}/cycle/2")
    cycle = stack.client.temporal.get_workflow_handle(
        cycle.id, run_id=(await cycle.describe()).run_id
    )

    await cycle.cancel()

    assert (await cycle.result())["outcome"] == "paid"
    assert await story.charges() == [(2, "paid")]
    await replay([await cycle.fetch_history()])


async def test_request_cancellation_stops_an_allowance(stack):
    id = uuid4().hex
    await stack.client.start_allowance({"id": id, "customer": id, "credits": 5, "every": "month"})
    await stack.client.wake_allowance(id)
    workflow = stack.client.temporal.get_workflow_handle(f"allowance/{id}")
    run = stack.client.temporal.get_workflow_handle(
        workflow.id, run_id=(await workflow.describe()).run_id
    )

    await run.cancel()

    await reaches(run, RunStatus.CANCELED)
    assert (await stack.client.allowance(id)).stopped_at
    await replay([await run.fetch_history()])


async def test_after_terminate_or_reset_a_running_workflow_soon_tells_the_truth(own_stack):
    async with own_stack(uses=("stripe",), worker={"sweep_seconds": 0.2}) as stack:
        story, temporal = await stack.subscribe(), stack.client.temporal
        await waits_with_label(story, "Renew for cycle 2")
        history = await story.workflow.fetch_history()
        before_the_pause = [
            e.event_id
            for e in history.events
            if e.HasField("workflow_task_completed_event_attributes")
        ][-1]
        await story.pause()
        await story.workflow.signal("refund", {"cycle": 1, "amount": "1.00", "id": "ticket-7"})
        await story.shown_when(lambda view: view.cycles[0].refunds)
        run = await story.workflow.describe()

        await temporal.workflow_service.reset_workflow_execution(
            ResetWorkflowExecutionRequest(
                namespace=temporal.namespace,
                workflow_execution=WorkflowExecution(workflow_id=run.id, run_id=run.run_id),
                workflow_task_finish_event_id=before_the_pause,
                request_id=story.id,
            )
        )
        await waits_with_label(story, "Paused until someone resumes it")
        await details_with(story, "**Last command:** refund")
        assert len((await story.show()).cycles[0].refunds) == 1

        await story.workflow.terminate()
        await reaches(story.workflow, RunStatus.RUNNING)
        await waits_with_label(story, "Paused until someone resumes it")
        assert await story.charges() == [(1, "paid")]


async def test_a_terminated_run_is_woken_once_however_many_sweepers_find_it(own_stack):
    async with own_stack(with_worker=False, uses=("stripe",)) as stack:
        async with stack.worker():
            story = await stack.subscribe()
        await story.workflow.terminate()

        await eventually(lambda: restarts.wake_terminated(stack.services, set()))
        await restarts.wake_terminated(stack.services, set())

        queued = await outbox.lease(stack.services.ledger, outbox.WAKE, 10, timedelta(0))
        assert [message.subscription_id for message in queued] == [story.id]


async def test_after_the_end_a_command_has_to_start_the_workflow(stack):
    story = await stack.subscribe()
    await story.cancel(now=True)
    await story.workflow.result()
    refund = {"cycle": 1, "amount": "5.00", "id": "ticket-813"}

    with pytest.raises(RPCError, match="already completed"):
        await story.workflow.signal("refund", refund)
    await temporal_cli(
        stack,
        *("workflow", "signal-with-start", "--type", "Subscription", "--task-queue", "duely"),
        *("--workflow-id", story.workflow.id, "--signal-name", "refund"),
        *("--signal-input", json.dumps(refund)),
    )

    async def is_refunded():
        return await story.money_held() == 15

    await eventually(is_refunded)
    assert await story.workflow.result() == "cancelled"
