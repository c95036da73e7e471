"""A workflow that fell asleep under any release must wake up under this one."""

from pathlib import Path
from typing import get_args

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import UnsandboxedWorkflowRunner
from temporalio.workflow import NondeterminismError

from duely.billing.timers import steps
from tests.support.runs import replay
from workflows import subscription

FILES = sorted((Path(__file__).parent / "histories").glob("*/*.json"))


def history_in(file):
    workflow_id = file.stem.partition("-")[2].replace(".", "/")
    return WorkflowHistory.from_json(workflow_id, file.read_text())


async def test_the_committed_histories_replay_and_hold_every_branch():
    await replay(map(history_in, FILES))

    recorded = b"".join(e.SerializeToString() for f in FILES for e in history_in(f).events)
    for step in get_args(steps.Step):
        assert f'"step":"{step.model_fields["step"].default}"'.encode() in recorded


async def test_a_change_that_would_strand_a_sleeping_workflow_is_caught(monkeypatch):
    monkeypatch.setattr(subscription, "EVENTS_PER_RUN", 10)
    with pytest.raises(NondeterminismError):
        await replay(map(history_in, FILES), UnsandboxedWorkflowRunner())
