import asyncio

from temporalio.service import RPCError, RPCStatusCode

from duely import messages
from duely.client import task_queue
from tests.support.servers import eventually


async def priorities_of(story):
    """The one that its run began with, and then each change."""
    started, *later = (await story.workflow.fetch_history()).events
    changes = [
        event.workflow_execution_options_updated_event_attributes
        for event in later
        if event.HasField("workflow_execution_options_updated_event_attributes")
    ]
    attributes = [started.workflow_execution_started_event_attributes, *changes]
    return [each.priority.priority_key or messages.USUAL_PRIORITY for each in attributes]


async def test_with_no_backlog_a_command_leaves_the_priority_alone(own_stack):
    async with own_stack(uses=("stripe",)) as stack:
        story = await stack.subscribe()
        await story.pause()
        assert await priorities_of(story) == [messages.USUAL_PRIORITY]


async def test_in_a_backlog_commands_go_first_and_then_give_their_place_back(
    own_stack, monkeypatch
):
    monkeypatch.setattr(task_queue, "BACKLOG", 1)
    async with own_stack(with_worker=False, uses=("stripe",)) as stack:
        temporal, story = stack.client.temporal, stack.story()
        await stack.client.wake("queued")
        # Temporal keeps its count for seconds, so this holds it from here on.
        queue = await eventually(lambda: queue_with_a_backlog(temporal))
        monkeypatch.setattr(task_queue, "_described", lambda _: asyncio.sleep(0, queue))
        async with stack.worker():
            await story.subscribe()
            await story.pause()
        assert await priorities_of(story) == [messages.SOMEONE_WAITS, messages.USUAL_PRIORITY] * 2


async def queue_with_a_backlog(temporal):
    queue = await task_queue._described(temporal)
    return queue and queue.stats.approximate_backlog_count and queue


async def test_a_signup_whose_update_temporal_lost_is_sent_again(stack, monkeypatch):
    temporal, story = stack.client.temporal, stack.story()

    async def lost(*arguments, **options):
        monkeypatch.undo()
        raise RPCError("Workflow was not started: StartDeduped", RPCStatusCode.UNAVAILABLE, b"")

    monkeypatch.setattr(temporal, "start_update_with_start_workflow", lost)
    assert (await story.subscribe()).status == "active"
    assert await story.charges() == [(1, "paid")]
