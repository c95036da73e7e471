"""Faults that a test has asked for, each waiting for a call that it matches."""

import asyncio
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field, PrivateAttr

from duely.sandbox.config import Seconds, Strict

CallKind = Literal["charge", "prepare", "read", "cancel", "refund", "page"]


class Fault(Strict):
    fault: Literal[
        "lose_reply",
        "error_500",
        "error_500_after_charge",
        "rate_limit",
        "hang",
        "unauthorized",
        "down",
    ]
    subscription: str | None = None
    gateway: str | None = None
    call: CallKind | Literal["any"] | None = None
    """By default the call that moves the money; for `down`, any."""
    times: Annotated[int, Field(ge=1)] | None = 1
    """None lasts until the faults are deleted."""
    seconds: Seconds = 30
    when: Literal["before", "after"] = "before"
    """Whether a `hang` comes before or after the money moves."""
    _released: asyncio.Event = PrivateAttr(default_factory=asyncio.Event)

    def matches(self, gateway: str, kind: CallKind) -> bool:
        call = self.call or ("any" if self.fault == "down" else "charge")
        return self.gateway in (None, gateway) and call in ("any", kind)

    async def hang(self, when: Literal["before", "after"]) -> None:
        if self.fault == "hang" and self.when == when:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.seconds):
                    await self._released.wait()

    def release(self) -> None:
        self._released.set()


class Faults:
    def __init__(self) -> None:
        self._waiting: dict[str | None, list[Fault]] = {}
        self._hangs: list[Fault] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, fault: Fault) -> None:
        self._waiting.setdefault(fault.subscription, []).append(fault)
        if fault.fault == "hang":
            self._hangs.append(fault)

    def end_hangs(self) -> None:
        while self._hangs:
            self._hangs.pop().release()

    def waiting(self) -> list[Fault]:
        return [fault for faults in self._waiting.values() for fault in faults]

    def clear(self, subscription: str | None) -> None:
        if subscription:
            self._waiting.pop(subscription, None)
        else:
            self._waiting.clear()

    def take(self, gateway: str, kind: CallKind, subscription: str | None) -> Fault | None:
        for owner in (subscription, None):
            for fault in self._waiting.get(owner, ()):
                if fault.matches(gateway, kind):
                    self._use(fault)
                    return fault
        return None

    def _use(self, fault: Fault) -> None:
        if fault.times is None:
            return
        fault.times -= 1
        if fault.times == 0:
            self._waiting[fault.subscription].remove(fault)
            if not self._waiting[fault.subscription]:
                del self._waiting[fault.subscription]
