"""How long API reads, portal pages and commands take, one request at a time.

python -m bench.web --subscriptions 10000
"""

import asyncio
import sys
from datetime import UTC, datetime
from functools import partial
from typing import Any

import httpx2

from bench.book import PERIOD, for_each, signup, start_workflow, store
from bench.figures import parser_for, print_figures
from bench.stack import open_stack
from bench.timing import WARM_UP, Latency, Request, api_client, is_slow, spread, timed

READ_TARGET_MS = 50
COMMAND_TARGET_MS = 300
CYCLES_OF_HISTORY = 24


async def reads(api: httpx2.AsyncClient, ids: list[str]) -> dict[str, Request]:
    """Single subscriptions are read from one with two years of history; lists from all over."""
    old = signup("old", first_cycle="charge", test_clock=True)
    (await api.post("/v1/subscriptions", json=old)).raise_for_status()
    days = {"days": PERIOD.days * (CYCLES_OF_HISTORY - 1)}
    (await api.post("/v1/subscriptions/old/advance", json=days)).raise_for_status()
    portal = (await api.post("/v1/subscriptions/old/portal-link")).json()["url"]
    # A shop that polls has kept up with the feed.
    page: dict[str, Any] = {"has_more": True, "next_cursor": 0}
    while page["has_more"]:
        query = {"cursor": page["next_cursor"], "subscription": "old"}
        page = (await api.get("/v1/events", params=query)).json()

    count = len(ids)
    return {
        "one subscription": lambda n: api.get("/v1/subscriptions/old"),
        "50 subscriptions": lambda n: api.get(f"/v1/subscriptions?cursor={ids[spread(n, count)]}"),
        "50 orders": lambda n: api.get(f"/v1/orders?cursor={spread(n, count)}"),
        "a customer's orders": lambda n: api.get("/v1/orders?customer=old"),
        "50 events": lambda n: api.get(f"/v1/events?cursor={spread(n, count)}"),
        "portal page": lambda n: api.get(portal),
    }


def commands(api: httpx2.AsyncClient, ids: list[str]) -> dict[str, Request]:
    return {
        "pause": lambda n: api.post(f"/v1/subscriptions/{ids[n]}/pause"),
        "resume": lambda n: api.post(f"/v1/subscriptions/{ids[n]}/resume"),
        "signup": lambda n: api.post("/v1/subscriptions", json=signup(f"new_{n}")),
        "renew now, with its charge": lambda n: api.post(f"/v1/subscriptions/{ids[n]}/renew-now"),
    }


async def measure(subscriptions: int, count: int) -> dict[str, Latency]:
    ids = [f"sub_{number:07}" for number in range(max(subscriptions, WARM_UP + count))]
    async with open_stack() as stack:
        services, due_at = stack.services, datetime.now(UTC) + PERIOD / 2
        await for_each("Storing", ids, lambda id: store(services, id, due_at))
        await asyncio.gather(stack.start_worker(), stack.start_web())
        await for_each("Starting", ids[: WARM_UP + count], partial(start_workflow, services))
        async with await api_client(stack) as api:
            groups = {READ_TARGET_MS: await reads(api, ids), COMMAND_TARGET_MS: commands(api, ids)}
            return {
                name: await timed(request, count, target_ms)
                for target_ms, requests in groups.items()
                for name, request in requests.items()
            }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--subscriptions", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=200, help="of each kind")
    options = parser.parse_args()
    found = asyncio.run(measure(options.subscriptions, options.requests))
    print_figures(found, as_json=options.json)
    sys.exit(any(map(is_slow, found.values())))


if __name__ == "__main__":
    main()
