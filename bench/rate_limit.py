"""Renewals that all fall due at once, on two workers, against a rate-limited Stripe sandbox.

    python -m bench.rate_limit [--renewals 1000] [--limit 25] [--pace N] [--json]

Exits 1 unless every renewal is charged once and none is declined.
"""

import argparse
import asyncio
import json
import os
import socket
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from sqlalchemy import select

from duely.cli.web_server import serving
from duely.ledger.tables.subscriptions import attempts
from duely.operations.services import Services, open_services
from duely.sandbox.app import create_app
from duely.sandbox.stripe import Stripe
from duely.settings import Settings

SIGNUPS_AT_ONCE = 10
SECONDS_PER_SIGNUP = 0.12
STALLED_AFTER = timedelta(minutes=5)


@asynccontextmanager
async def duely(command: str, home: str, options: dict[str, Any]) -> AsyncIterator[Any]:
    """Gives what the process prints once it is ready."""
    env = {f"DUELY_STRIPE__{name.upper()}": str(value) for name, value in options.items()}
    env |= {**os.environ, "DUELY_HOME": home, "DUELY_LOG_LEVEL": "error"}
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-m",
        "duely",
        command,
        "--json",
        env=env,
        cwd=home,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        assert process.stdout
        started = json.loads(await process.stdout.readline())
        if "error" in started:
            raise SystemExit(started["error"]["message"])
        yield started
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def sign_up_all(services: Services, count: int, due_at: datetime) -> None:
    client, turn = await services.client(), asyncio.Semaphore(SIGNUPS_AT_ONCE)

    async def sign_up(id: str) -> None:
        signup = {
            "id": id,
            "customer": {"id": id, "email": f"{id}@example.com"},
            "currency": "EUR",
            "interval": "1 day",
            "lines": [{"name": "Membership", "unit_price": "20.00"}],
            "payment_method": {"gateway": "stripe", "customer": "cus_1", "token": "pm_card_visa"},
            "first_cycle": "paid",
            "start_at": due_at - timedelta(days=1),
        }
        async with turn:
            await client.subscribe(signup)

    await asyncio.gather(*(sign_up(f"sub_{number}") for number in range(count)))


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


async def measure(count: int, limit: float, pace: float | None) -> dict[str, Any]:
    async with AsyncExitStack() as exits:
        enter = exits.enter_async_context
        home = exits.enter_context(TemporaryDirectory())
        listener = exits.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        statuses, app = Counter[int](), create_app()

        async def counting(scope: Any, receive: Any, send: Any) -> None:
            async def count_and_send(message: Any) -> None:
                if message["type"] == "http.response.start":
                    statuses[message["status"]] += 1
                await send(message)

            await app(scope, receive, count_and_send)

        await enter(serving(counting, listener))
        sandbox = await enter(httpx2.AsyncClient(base_url=url, trust_env=False))
        options = Stripe.credentials | {"api_base": url}
        if pace:
            options["charges_per_second"] = pace
        dev = await enter(duely("dev", home, options))
        await enter(duely("worker", home, options))
        config = {"requests_per_second": limit, "webhook_base": dev["web"]}
        (await sandbox.post("/_config", json=config)).raise_for_status()
        services = await enter(
            open_services(Settings(home=Path(home), temporal_address=dev["temporal"]))
        )

        due_at = datetime.now(UTC) + timedelta(seconds=5 + count * SECONDS_PER_SIGNUP)
        await sign_up_all(services, count, due_at)
        signups_were_in_time = datetime.now(UTC) < due_at
        outcomes = await booked(services, count, due_at)
        seconds = (datetime.now(UTC) - due_at).total_seconds()
        charges = (await sandbox.get("/_charges")).json()

    paid = Counter(charge["subscription"] for charge in charges if charge["outcome"] == "paid")
    return {
        "renewals": count,
        "all_due_at_once": signups_were_in_time,
        "paid_in_ledger": outcomes["paid"],
        "declined_in_ledger": outcomes["declined"],
        "charged_once": sum(times == 1 for times in paid.values()),
        "answered_429": statuses[429],
        "seconds": round(seconds, 1),
        "per_second": round(count / seconds, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--renewals", type=int, default=1000)
    parser.add_argument("--limit", type=float, default=25, help="the sandbox's requests a second")
    parser.add_argument("--pace", type=float, help="charges a second; by default the adapter's own")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    # A developer's own settings must never lead this to a real ledger, Temporal or gateway.
    for name in [name for name in os.environ if name.startswith(("DUELY_", "TEMPORAL_"))]:
        del os.environ[name]
    os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull
    found = asyncio.run(measure(arguments.renewals, arguments.limit, arguments.pace))
    lines = (f"{name.replace('_', ' ')}: {value}" for name, value in found.items())
    print(json.dumps(found) if arguments.json else "\n".join(lines))
    all_paid = found["paid_in_ledger"] == found["charged_once"] == arguments.renewals
    sys.exit(not all_paid or found["declined_in_ledger"] > 0)


if __name__ == "__main__":
    main()
