"""A subscription's one queue of commands, served whenever the workflow waits."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow

from duely import messages
from duely.billing.errors import Problem
from duely.billing.events import Happening
from duely.billing.timers.steps import Standing
from duely.messages import (
    Call,
    CommandCall,
    EventCall,
    Handover,
    LastCommand,
    LedgerReply,
    Receipt,
    Reply,
    Sent,
)
from workflows import cancellation, labels
from workflows.calls import call_ledger
from workflows.cancellation import wait_until

NO_DATE = timedelta(days=3650)
"""A wait needs a timer to be labelled in the Temporal UI. If this one fires, it is set again."""
_CANCEL = Sent(
    by="signal", signal="cancel", inputs=(json.dumps({"actor": cancellation.ACTOR}).encode(),)
)


@dataclass
class Request:
    sent: Sent
    fallback_id: str
    name: str
    way: str
    key: str | None = None
    receipt: Receipt | None = None
    reply: Reply | None = None


class CommandQueue:
    def __init__(self, subscription: str, revision: int) -> None:
        self.subscription = subscription
        self.standing: Standing | None = None
        self.last_receipt = Receipt()
        self.last_command: LastCommand | None = None
        self.is_labelled = False
        """False in a run that began under 0.1.0."""
        self._revision = revision
        self._queue: deque[Request] = deque()
        self._held: list[Request] = []
        self._signals = 0
        self._should_read = False
        self._has_cancelled = False

    @property
    def revision(self) -> int:
        return max(self._revision, self.standing.revision if self.standing else 0)

    @property
    def has_waiting(self) -> bool:
        return bool(self._queue) or self._should_read or self._should_cancel

    @property
    def _should_cancel(self) -> bool:
        return cancellation.is_requested() and not self._has_cancelled

    def take_over(self, handover: Handover) -> None:
        self.standing, self.last_command = handover.standing, handover.last_command
        self.is_labelled = True

    def take_signal(self, sent: Sent) -> None:
        # Counted apart from everything else, so a retried workflow task gives it the same ID.
        self._signals += 1
        fallback_id = f"{workflow.info().run_id}/{self._signals}"
        self._queue.append(Request(sent, fallback_id, sent.signal or "sign_up", sent.by))

    async def take_update(self, sent: Sent, update_id: str) -> Reply:
        """Its validator has seen to it that this is a command."""
        fields = json.loads(sent.inputs[0])
        name = fields.get("of", fields["type"])
        request = Request(sent, update_id, name, sent.by, fields.get("id"))
        self._queue.append(request)
        await wait_until(lambda: request.reply is not None)
        return request.reply or Reply()

    def wake(self) -> None:
        self._should_read = True

    async def serve(self) -> None:
        """Applies all that waits, one at a time, until nothing does."""
        while self.has_waiting:
            if self._should_read:
                self._should_read = False
                await self._ask(messages.READ_LEDGER, self.call(Call), "Read the ledger")
            elif self._queue:
                await self._serve(self._queue.popleft())
            else:
                self._has_cancelled = True
                id = f"{workflow.info().run_id}/cancellation"
                await self._serve(Request(_CANCEL, id, "cancel", "Request Cancellation"))

    async def apply(self, event: Happening, summary: str) -> None:
        await self._ask(messages.APPLY_EVENT, self.call(EventCall, event=event), summary)

    def learn(self, standing: Standing | None) -> None:
        """A child's news can arrive after later news, so the higher revision wins."""
        if standing and (self.standing is None or standing.revision >= self.standing.revision):
            self.standing = standing

    def show_details(self) -> None:
        if self.standing:
            self.last_command = self.last_command and self.last_command.as_of(self.standing)
            labels.show_details(self.standing, self.last_command)

    def answer_held(self) -> None:
        """Tells those who waited for a charge or a test clock how things stand now."""
        for request in self._held:
            request.reply = Reply(receipt=request.receipt or Receipt(), standing=self.standing)
        self._held.clear()

    async def sleep(self, duration: timedelta | None, summary: str) -> bool:
        """True if the time ran out, False if someone came first."""
        timer = NO_DATE if duration is None and self.is_labelled else duration
        await wait_until(lambda: self.has_waiting, timer, summary)
        return duration is not None and not self.has_waiting

    async def serve_until(self, is_over: Callable[[], bool]) -> None:
        while not is_over():
            await wait_until(lambda: self.has_waiting or is_over())
            await self.serve()

    def call(self, kind: type[Call], **fields: Any) -> Call:
        return kind(
            subscription=self.subscription, now=workflow.now(), revision=self.revision, **fields
        )

    async def _serve(self, request: Request) -> None:
        call = self.call(CommandCall, sent=request.sent, fallback_id=request.fallback_id)
        name = labels.command_name(request.name)
        reply = await self._ask(messages.APPLY_COMMAND, call, f"Command: {name}")
        request.receipt = self.last_receipt = reply.receipt
        # A sync only asks after news.
        if name != "sync":
            await self._show_result(name, request.way, reply.receipt)
        if reply.is_final or request.sent.by != "update":
            request.reply = reply
            return
        is_impatient = request.key and any(held.key == request.key for held in self._held)
        self._held.append(request)
        if is_impatient:
            self.answer_held()

    async def _show_result(self, name: str, way: str, receipt: Receipt) -> None:
        now, refusal = workflow.now(), receipt.refusal
        self.last_command = LastCommand(
            name=name,
            way=way,
            at=self.standing.clock.reading(now) if self.standing else now,
            refusal=refusal,
            is_charging=receipt.collects,
        )
        self.show_details()
        if refusal and self.is_labelled:
            label = labels.refusal_label(name, refusal)
            await call_ledger(label, refusal, Problem, label)

    async def _ask(self, activity: str, call: Call, label: str) -> Reply:
        # The UI's timeline shows a local activity's name, and never its summary. A replay compares
        # names, so a label that workflow code spells out can be reworded only under a patch.
        reply = await call_ledger(label if self.is_labelled else activity, call, LedgerReply, label)
        self.learn(reply.standing)
        return Reply(receipt=reply.receipt, standing=reply.standing)
