"""Faults that a test has asked for, each waiting for a call that it matches."""

from typing import Annotated, Literal

from pydantic import Field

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

    def matches(self, gateway: str, kind: CallKind) -> bool:
        call = self.call or ("any" if self.fault == "down" else "charge")
        return self.gateway in (None, gateway) and call in ("any", kind)


class Faults:
    def __init__(self) -> None:
        self._waiting: dict[str | None, list[Fault]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, fault: Fault) -> None:
        self._waiting.setdefault(fault.subscription, []).append(fault)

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
