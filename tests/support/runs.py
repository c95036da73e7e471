"""Looking at workflows' runs, as Temporal's own tools do."""

import asyncio
import json

from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from tests.support.servers import TEMPORAL
from worker import WORKFLOWS
from workflows.inputs import keeping_inputs_raw


async def temporal_cli(stack, *arguments):
    where = ("--address", stack.settings.temporal_address, "-n", stack.settings.temporal_namespace)
    process = await asyncio.create_subprocess_exec(
        TEMPORAL, *arguments, *where, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


async def runs_of(story):
    """The history of each run, latest first."""
    temporal, histories, run_id = story.stack.client.temporal, [], None
    while True:
        history = await temporal.get_workflow_handle(
            story.workflow.id, run_id=run_id
        ).fetch_history()
        histories.append(history)
        started = history.events[0].workflow_execution_started_event_attributes
        if not (run_id := started.continued_execution_run_id):
            return histories


def steps_in(history):
    """The Timeline tab shows a local activity by its type."""
    markers = (event.marker_recorded_event_attributes for event in history.events)
    return [
        json.loads(marker.details["data"].payloads[0].data)["activity_type"]
        for marker in markers
        if marker.marker_name == "core_local_activity"
    ]


async def replay(histories, runner=None):
    """By default in the sandbox, which refuses a workflow that reads a clock, a file or chance."""

    async def each():
        for history in histories:
            yield history

    restrictions = SandboxRestrictions.default.with_passthrough_modules("duely")
    await Replayer(
        workflows=WORKFLOWS,
        workflow_runner=runner or SandboxedWorkflowRunner(restrictions=restrictions),
        data_converter=keeping_inputs_raw(pydantic_data_converter),
    ).replay_workflows(each())
