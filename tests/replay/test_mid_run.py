"""Runs that an upgrade meets halfway, and that are replayed before every task."""

import pytest
from temporalio import workflow
from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.worker import Worker

import worker
from duely.client import Refused
from tests.support.runs import replay, runs_of, steps_in
from tests.support.signups import SOFT, card


def worker_without_cache(*given, **options):
    return Worker(*given, **options | {"max_cached_workflows": 0})


async def test_runs_from_before_every_patch_go_on_with_no_cache(own_stack, monkeypatch):
    async with own_stack(with_worker=False, uses=("stripe",)) as stack:
        patched, ours = workflow.patched, stack.settings.temporal_namespace
        with monkeypatch.context() as before:
            before.setattr(
                workflow, "patched", lambda id: workflow.info().namespace != ours and patched(id)
            )
            async with stack.worker():
                leaves, paused = await stack.subscribe(), await stack.subscribe()
                await paused.pause()
                overdue = await stack.renewing_on_1_march(SOFT)
        await leaves.workflow.cancel()

        monkeypatch.setattr(worker, "Worker", worker_without_cache)
        async with stack.worker():
            await leaves.shown_when(lambda view: view.cancel_at)
            await leaves.cancel(undo=True)
            await leaves.advance(days=31)
            await leaves.workflow.cancel()
            await leaves.shown_when(lambda view: view.cancel_at)
            assert (await leaves.advance(days=70)).status == "cancelled"

            with pytest.raises(Refused):
                await paused.renew_now()
            await paused.resume()
            await paused.advance(days=31)

            await overdue.advance(to="2027-03-01T09:00:00Z")
            with pytest.raises(Refused):
                await overdue.pause()
            await overdue.set_method(card())

        assert await leaves.charges() == await paused.charges() == [(1, "paid"), (2, "paid")]
        assert await overdue.charges() == [(2, "declined"), (2, "paid")]
        for story in (leaves, paused, overdue):
            *later, first = runs = await runs_of(story)
            assert set(steps_in(first)) <= {"apply_command", "apply_event", "read_ledger"}
            assert later
            assert not any("apply_command" in steps_in(run) for run in later)
            failed = (e.workflow_task_failed_event_attributes for run in runs for e in run.events)
            assert {each.cause for each in failed} <= {
                WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_UNSPECIFIED,
                WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND,
            }
            await replay(runs)
