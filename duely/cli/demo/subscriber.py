"""What a story can do to its subscriber."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from dateutil.relativedelta import relativedelta

from duely.billing.commands import read_command
from duely.billing.errors import Unavailable
from duely.cli.local.stack import LocalStack
from duely.client import Result
from duely.operations.send_command import send_command

MONTHS = 12
LAST_DAY = 4
"""The year stops on this day of its last month, so that some runs are caught in mid-dunning."""


def card(token: str) -> dict[str, str]:
    return {"gateway": "stripe", "customer": "cus_demo", "token": token}


class Subscriber:
    def __init__(
        self, stack: LocalStack, id: str, start: datetime, on_date: Callable[[datetime], None]
    ) -> None:
        self.id = id
        self._stack, self._start, self._on_date = stack, start, on_date

    async def signs_up(self, item: str, price: str, **changes: Any) -> None:
        signup = {
            "id": self.id,
            "customer": {"id": self.id, "email": f"{self.id}@example.com", "name": self.id.title()},
            "currency": "EUR",
            "interval": "1 month",
            "lines": [{"name": item, "unit_price": price}],
            "payment_method": card(f"sandbox_paid_{self.id}"),
            "first_cycle": "charge",
            "start_at": self._start,
            "test_clock": True,
        }
        await self.asks("sign_up", signup=signup | changes)

    def date(self, month: int, day: int) -> datetime:
        """Months count from 1. The time is an hour after that day's billing."""
        return self._start + relativedelta(months=month - 1, day=day, hours=1)

    async def waits_until(self, month: int, day: int) -> None:
        await self.asks("advance", to=self.date(month, day))
        self._on_date(self.date(month, day))

    async def next_charges_go_like(self, *tokens: str) -> None:
        script = {"subscription": self.id, "tokens": tokens}
        (await self._stack.sandbox.post("/_script", json=script)).raise_for_status()

    async def asks(self, type: str, **fields: Any) -> None:
        command = read_command({"type": type, "actor": "demo", **fields})
        result = await send_command(self._stack.services, self.id, command, self._note_progress)
        if not result.finished:
            raise Unavailable(f"The demo is stuck at {self.id}: {result.next_action}")

    def _note_progress(self, result: Result) -> None:
        if result.paid_through:
            self._on_date(result.paid_through - relativedelta(months=1))
