"""Renewals that all fall due at once, on two workers, against a rate-limited Stripe sandbox.

    python -m bench.rate_limit [--renewals 1000] [--limit 25] [--pace N] [--json]

Exits 1 unless every renewal is charged once and none is declined.
"""

import asyncio
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import uvloop
from sqlalchemy import select

from bench import book
from bench.figures import parser_for, print_figures
from bench.stack import open_stack
from duely.gateways.stripe import StripeGateway
from duely.ledger.tables.subscriptions import attempts
from duely.operations.services import Services
from duely.sandbox.accounts import gateway_settings

PROBES = 50
STALLED_AFTER = timedelta(minutes=5)


async def add(services: Services, name: str, count: int, due_at: datetime) -> None:
    async def one(id: str) -> None:
        await book.store(services, id, due_at)
        await book.start_workflow(services, id)

    await book.for_each("Signing up", [f"{name}_{number}" for number in range(count)], one)


async def fill(services: Services, count: int) -> datetime:
    """A few that never fall due come first, and their pace says how far off the due time is."""
    started = datetime.now(UTC)
    await add(services, "idle", PROBES, started + timedelta(days=1))
    now = datetime.now(UTC)
    due_at = now + (now - started) * (1.3 * count / PROBES) + timedelta(seconds=10)
    await add(services, "due", count, due_at)
    return due_at


async def booked(services: Services, count: int, due_at: datetime) -> Counter[str]:
    """The attempts' outcomes, once all have one or nothing has moved for too long."""
    answered, moved_at = 0, due_at
    while True:
        async with services.ledger.reading() as connection:
            outcomes = Counter(await connection.scalars(select(attempts.c.outcome)))
        now, so_far = datetime.now(UTC), outcomes["paid"] + outcomes["declined"]
        if so_far > answered:
            answered, moved_at = so_far, now
        if answered >= count or now - moved_at > STALLED_AFTER:
            return outcomes
        await asyncio.sleep(1)


def default_pace() -> float:
    """The adapter's own, which the sandbox's settings would lift."""
    options = gateway_settings("http://127.0.0.1")["stripe"] | {"charges_per_second": None}
    return StripeGateway(options).charges_per_second


async def measure(count: int, limit: float, pace: float) -> dict[str, Any]:
    async with open_stack(settings={"stripe": {"charges_per_second": pace}}) as stack:
        services = stack.services
        await asyncio.gather(stack.start_worker("a"), stack.start_worker("b"), stack.start_web())
        config = {"requests_per_second": limit, "webhook_base": services.settings.web.base_url}
        (await stack.sandbox.post("/_config", json=config)).raise_for_status()

        due_at = await fill(services, count)
        was_in_time = datetime.now(UTC) < due_at
        outcomes = await booked(services, count, due_at)
        seconds = (datetime.now(UTC) - due_at).total_seconds()
        charges = (await stack.sandbox.get("/_charges")).json()

    paid = Counter(charge["subscription"] for charge in charges if charge["outcome"] == "paid")
    return {
        "renewals": count,
        "all_due_at_once": was_in_time,
        "paid_in_ledger": outcomes["paid"],
        "declined_in_ledger": outcomes["declined"],
        "charged_once": sum(times == 1 for times in paid.values()),
        "pace": pace,
        "per_second": round(count / seconds, 1),
        "seconds": round(seconds),
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--renewals", type=int, default=1000)
    parser.add_argument("--limit", type=float, default=25, help="the sandbox's requests a second")
    parser.add_argument("--pace", type=float, default=default_pace(), help="charges a second")
    options = parser.parse_args()
    found = uvloop.run(measure(options.renewals, options.limit, options.pace))
    print_figures(found, as_json=options.json)
    all_paid = found["paid_in_ledger"] == found["charged_once"] == options.renewals
    sys.exit(not all_paid or found["declined_in_ledger"] > 0)


if __name__ == "__main__":
    main()
