"""How long API reads, portal pages and commands take, one request at a time.

python -m bench.web --subscriptions 10000
"""

import argparse
import asyncio
import json
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import httpx2

from bench.book import PERIOD, for_each, signup, start_workflow, store
from bench.stack import open_stack
from duely.operations.api_keys import create_key

READ_TARGET_MS = 50
COMMAND_TARGET_MS = 300
WARM_UP = 5
CYCLES_OF_HISTORY = 24

Request = Callable[[int], Awaitable[httpx2.Response]]
"""Makes the nth request of its kind."""


async def timed(request: Request, count: int, target_ms: int) -> dict[str, float]:
    times = []
    for number in range(WARM_UP + count):
        started = time.perf_counter()
        (await request(number)).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    cuts = statistics.quantiles(times[WARM_UP:], n=20, method="inclusive")
    return {"p50_ms": round(cuts[9], 1), "p95_ms": round(cuts[18], 1), "target_ms": target_ms}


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

    def spread(number: int) -> int:
        return number * 7919 % len(ids)

    return {
        "one subscription": lambda n: api.get("/v1/subscriptions/old"),
        "50 subscriptions": lambda n: api.get(f"/v1/subscriptions?cursor={ids[spread(n)]}"),
        "50 orders": lambda n: api.get(f"/v1/orders?cursor={spread(n)}"),
        "a customer's orders": lambda n: api.get("/v1/orders?customer=old"),
        "50 events": lambda n: api.get(f"/v1/events?cursor={spread(n)}"),
        "portal page": lambda n: api.get(portal),
    }


def commands(api: httpx2.AsyncClient, ids: list[str]) -> dict[str, Request]:
    return {
        "pause": lambda n: api.post(f"/v1/subscriptions/{ids[n]}/pause"),
        "resume": lambda n: api.post(f"/v1/subscriptions/{ids[n]}/resume"),
        "signup": lambda n: api.post("/v1/subscriptions", json=signup(f"new_{n}")),
        "renew now, with its charge": lambda n: api.post(f"/v1/subscriptions/{ids[n]}/renew-now"),
    }


async def measure(subscriptions: int, count: int) -> dict[str, dict[str, float]]:
    ids = [f"sub_{number:07}" for number in range(max(subscriptions, WARM_UP + count))]
    async with open_stack() as stack:
        services, due_at = stack.services, datetime.now(UTC) + PERIOD / 2
        await for_each("Storing", ids, lambda id: store(services, id, due_at))
        await asyncio.gather(stack.start_worker(), stack.start_web())
        await for_each("Starting", ids[: WARM_UP + count], partial(start_workflow, services))
        async with httpx2.AsyncClient(
            base_url=services.settings.web.base_url,
            headers={"Authorization": f"Bearer {await create_key(services, 'bench')}"},
            timeout=300,
        ) as api:
            groups = {READ_TARGET_MS: await reads(api, ids), COMMAND_TARGET_MS: commands(api, ids)}
            return {
                name: await timed(request, count, target_ms)
                for target_ms, requests in groups.items()
                for name, request in requests.items()
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--subscriptions", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=200, help="of each kind")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    found = asyncio.run(measure(arguments.subscriptions, arguments.requests))
    line = "{:28} p50 {p50_ms:6} ms   p95 {p95_ms:6} ms   target {target_ms} ms"
    lines = (line.format(name, **figures) for name, figures in found.items())
    print(json.dumps(found) if arguments.json else "\n".join(lines))
    sys.exit(any(figures["p95_ms"] >= figures["target_ms"] for figures in found.values()))


if __name__ == "__main__":
    main()
