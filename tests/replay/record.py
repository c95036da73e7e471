"""Records a history of every branch: `pytest tests/replay/record.py`.

Run it when a workflow changes, and commit the new folder beside those of earlier releases. A
released folder is never recorded again, since runs like those in it may still be asleep.
"""

import asyncio
import json
import shutil
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from tests.support.signups import NEEDS_3DS, SOFT, STOLEN, card

FOLDER = Path(__file__).parent / "histories" / version("duely")
MANUAL = {"gateway": "manual"}


async def renewals_and_roll_over(stack):
    await (await stack.subscribe(id="renewals")).advance(days=200)


async def soft_decline_then_hold_then_cancel(stack):
    story = await stack.renewed_on_1_march(
        SOFT, id="soft", dunning={"final_action": "hold_then_cancel"}
    )
    for days in (1, 16, 14):
        await story.advance(days=days)


async def hard_decline_then_new_card(stack):
    story = await stack.renewed_on_1_march(STOLEN, id="hard")
    await story.advance(days=8)
    await story.set_method(card())


async def action_required(stack):
    await (await stack.renewed_on_1_march(NEEDS_3DS, id="action")).advance(days=8)


async def trial_pause_signals_and_end(stack):
    story = await stack.subscribe(id="pause", trial_days=3)
    await story.pause(until="2027-03-20T00:00:00Z")
    await story.advance(days=20)
    await story.workflow.signal("cancel")
    await story.workflow.signal("wake")
    await story.advance(days=40)


async def refusal_and_request_to_cancel(stack):
    story = await stack.subscribe(id="request")
    await story.workflow.signal("resume")
    await story.workflow.cancel()
    await story.advance(days=40)


async def manual_payment_chased(stack):
    story = await stack.subscribe(id="manual", payment_method=MANUAL)
    await story.advance(days=15)
    await story.mark_paid()


async def pending_payment_polled(stack):
    story = await stack.subscribe("sandbox_pending", id="pending")
    await story.sandbox("/_settle")
    await story.advance(days=1)


async def attempt_voided(stack):
    story = stack.story(id="voided")
    await story.sandbox("/_faults", fault="error_500")
    await story.subscribe()


async def allowance(stack):
    terms = {"id": "daily", "customer": "ada", "credits": 5, "every": "day", "test_clock": True}
    await stack.client.start_allowance(terms)
    await stack.client.advance_allowance("daily", days=2)


async def real_timer(stack):
    start_at = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
    story = await stack.subscribe(id="timer", test_clock=False, start_at=start_at)
    await story.shown_when(lambda view: view.paid_through)


BRANCHES = [
    renewals_and_roll_over,
    soft_decline_then_hold_then_cancel,
    hard_decline_then_new_card,
    action_required,
    trial_pause_signals_and_end,
    refusal_and_request_to_cancel,
    manual_payment_chased,
    pending_payment_polled,
    attempt_voided,
    allowance,
    real_timer,
]


async def test_record(own_stack):
    async with own_stack() as stack:
        for play in BRANCHES:
            await play(stack)
        await asyncio.sleep(2)
        runs = stack.client.temporal.list_workflows().map_histories()
        histories = [history async for history in runs]

    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    shapes = set()
    for history in sorted(histories, key=lambda h: h.events[0].event_time.ToNanoseconds()):
        shape = tuple(event.event_type for event in history.events)
        if shape not in shapes:
            shapes.add(shape)
            name = f"{len(shapes):02}-{history.workflow_id.replace('/', '.')}.json"
            compact = json.dumps(_anonymous(history.to_json_dict()), separators=(",", ":"))
            (FOLDER / name).write_text(compact + "\n")
    assert len(shapes) > len(BRANCHES)


def _anonymous(value):
    """Leaves out the host and process names of whoever recorded it."""
    if isinstance(value, dict):
        return {k: _anonymous(v) for k, v in value.items() if k not in ("identity", "stackTrace")}
    if isinstance(value, str) and "@" in value:
        return "worker"
    return [_anonymous(item) for item in value] if isinstance(value, list) else value
