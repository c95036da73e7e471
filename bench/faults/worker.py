"""`duely worker`, with a trap at each step of a charge: `python -m bench.faults.worker TRAPS`."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import starter
from activities import gateway, ledger
from bench.faults.traps import Step, Trap
from duely.gateways.protocol import Request
from duely.ledger import sends

UNGUARDED = "--unguarded"


def lay_traps(folder: Path) -> None:
    def around(module: object, name: str, before: Step, after: Step | None = None) -> None:
        operation: Callable[..., Awaitable[Any]] = getattr(module, name)

        async def trapped(first: object, subject: Any, *rest: Any, **options: Any) -> Any:
            subscription = subject if isinstance(subject, str) else subject.subscription
            await Trap(folder, subscription, before).step_in()
            result = await operation(first, subject, *rest, **options)
            if after:
                await Trap(folder, subscription, after).step_in()
            return result

        setattr(module, name, trapped)

    around(gateway, "charge", Step.BEFORE_PREPARE)
    around(sends, "count_send", Step.BEFORE_COUNT, Step.BEFORE_SEND)
    around(sends, "store_answer", Step.BEFORE_ANSWER)
    around(ledger, "book_attempt", Step.BEFORE_ORDER, Step.AFTER_ORDER)


def remove_guards() -> None:
    """No send is counted, and each has a key of its own."""

    async def allow(*arguments: Any) -> tuple[bool, str | None]:
        return True, arguments[-1]

    patch.object(sends, "count_send", allow).start()
    patch.object(Request, "key", lambda *_: str(uuid4())).start()


if __name__ == "__main__":
    if UNGUARDED in sys.argv:
        remove_guards()
    lay_traps(Path(sys.argv[1]))
    sys.argv[1:] = ["worker", "--json"]
    starter.main()
