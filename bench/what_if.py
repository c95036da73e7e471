"""How long `duely what-if` and `duely upcoming` take on a large book, and in how much memory.

python -m bench.what_if --subscriptions 100000
"""

import asyncio
import json
import sys
import time
from typing import Any

from bench import mixed_book
from bench.figures import parser_for, print_figures
from bench.stack import open_stack
from bench.timing import Ran, run_duely

TARGET_SECONDS = 120
TARGET_BOOK = 100_000


def _cost(ran: Ran) -> dict[str, float]:
    """The CPU is that of all of its processes, and the memory that of the largest."""
    spent = {"seconds": ran.seconds, "cpu_seconds": ran.cpu_seconds, "peak_mb": ran.peak_mb}
    return {name: round(value, 1) for name, value in spent.items()}


async def measure(count: int, months: int) -> dict[str, Any]:
    async with open_stack() as stack:
        started = time.perf_counter()
        await mixed_book.fill(stack.services, count)
        filled_in = round(time.perf_counter() - started, 1)
        (file := stack.folder / "proposed.json").write_text(json.dumps(mixed_book.catalogue("1.2")))
        tried = await run_duely(
            stack, "what-if", "--catalogue", str(file), "--months", str(months), "--json"
        )
        listed = await run_duely(stack, "upcoming", "--days", "30")
    found = json.loads(tried.printed)
    return {
        "subscriptions": found["subscriptions"],
        "affected": len(found["changed"]),
        "filling_seconds": filled_in,
        "what_if": _cost(tried),
        "upcoming": _cost(listed),
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--subscriptions", type=int, default=TARGET_BOOK)
    parser.add_argument("--months", type=int, default=12)
    options = parser.parse_args()
    found = asyncio.run(measure(options.subscriptions, options.months))
    print_figures(found, as_json=options.json)
    sys.exit(found["what_if"]["seconds"] > TARGET_SECONDS)


if __name__ == "__main__":
    main()
