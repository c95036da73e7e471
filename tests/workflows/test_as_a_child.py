"""A shop's own workflow starts a subscription, and is then cancelled."""

import pytest
from temporalio import workflow
from temporalio.client import WorkflowFailureError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.support.servers import eventually

AS_THE_DOCS_SAY = {
    "parent_close_policy": workflow.ParentClosePolicy.ABANDON,
    "cancellation_type": workflow.ChildWorkflowCancellationType.ABANDON,
}


@workflow.defn
class Checkout:
    @workflow.run
    async def run(self, signup: dict, abandons: bool) -> None:
        await workflow.execute_child_workflow(
            "Subscription",
            signup,
            id=f"subscription/{signup['id']}",
            task_queue="duely",
            **AS_THE_DOCS_SAY if abandons else {},
        )


async def test_a_parent_passes_its_cancellation_on_unless_it_abandons_its_child(stack):
    temporal, abandoned, tied = stack.client.temporal, stack.story(), stack.story()
    runner = UnsandboxedWorkflowRunner()

    async def cancelled_checkout(story):
        checkout = await temporal.start_workflow(
            Checkout.run, args=[story.signup, story is abandoned], id=story.id, task_queue="shop"
        )
        await eventually(story.charges)
        await story.shown_when(lambda view: view.status == "active")
        await checkout.cancel()
        return checkout

    async with Worker(temporal, task_queue="shop", workflows=[Checkout], workflow_runner=runner):
        with pytest.raises(WorkflowFailureError):
            await (await cancelled_checkout(abandoned)).result()
        await cancelled_checkout(tied)
        await tied.shown_when(lambda view: view.cancel_at)

    for story in (abandoned, tied):
        await story.advance(days=31)
    assert await abandoned.charges() == [(1, "paid"), (2, "paid")]
    assert await tied.charges() == [(1, "paid")]
