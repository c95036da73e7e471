"""How long the console's pages and reports take, and what exports cost, on a large ledger.

python -m bench.console --subscriptions 100000
"""

import asyncio
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2

from bench import big_book
from bench.book import console
from bench.figures import parser_for, print_figures
from bench.processes import Process
from bench.stack import open_stack
from bench.timing import Request, is_slow, spread, timed
from duely.operations.access import staff
from duely.operations.reports import forecasts
from duely.operations.reports.month_end import Sheet
from duely.web.console.access import COOKIE

PAGE_TARGET_MS = 200
REPORT_TARGET_MS = 2000
GROWTH_TARGET_MB = 20


def pages(http: httpx2.AsyncClient, count: int) -> dict[str, Request]:
    def some(number: int) -> int:
        step = big_book.WITH_TIMELINES
        return step * (1 + spread(number, count // step))

    def page(path: str) -> Request:
        return lambda number: http.get(f"/console{path}".format(n=some(number)))

    long_ago = (datetime.now(UTC) - timedelta(days=200)).date()
    return {
        "overview": page(""),
        "one subscription": page("/subscriptions/sub_{n}"),
        "all subscriptions": page("/subscriptions"),
        "search by part of an e-mail address": page("/subscriptions?q=_{n}@example"),
        "search that finds nothing": page("/subscriptions?q=nobody+at+all"),
        "search by a common name": page("/subscriptions?q=ada"),
        "search by order number": page("/subscriptions?q={n}"),
        "search by payment": page("/subscriptions?q=pi_3_{n}_1"),
        "search by charge": page("/subscriptions?q=ch_3_{n}_1"),
        "renewals": page("/renewals"),
        "unpaid renewals": page("/renewals?status=unpaid"),
        "old renewals of one gateway": page(f"/renewals?gateway=adyen&until={long_ago}"),
        "renewals in an unused currency": page("/renewals?currency=CHF"),
        "dunning": page("/dunning"),
        "upcoming": page("/upcoming"),
        "alerts": page("/alerts"),
    }


async def export(http: httpx2.AsyncClient, web: Process, sheet: Sheet, days: int) -> dict[str, Any]:
    today = datetime.now(UTC).date()
    dates = {"since": str(today - timedelta(days=days)), "until": str(today)}
    before = peak = web.memory_mb()
    started, lines = time.perf_counter(), 0
    async with http.stream("GET", f"/console/month-end/{sheet}", params=dates) as response:
        async for piece in response.raise_for_status().aiter_bytes(1024 * 1024):
            lines += piece.count(b"\n")
            peak = max(peak, web.memory_mb())
    seconds = round(time.perf_counter() - started, 1)
    return {"rows": lines - 1, "seconds": seconds, "growth_mb": round(peak - before, 1)}


async def measure(count: int, requests: int, *, with_forecast: bool) -> dict[str, Any]:
    async with open_stack() as stack:
        services, found = stack.services, dict[str, Any]()
        await big_book.fill(services, count)
        if with_forecast:
            console.print("Working out the forecast")
            started = time.perf_counter()
            await forecasts.refresh(services)
            found["forecast_seconds"] = round(time.perf_counter() - started, 1)
        password = staff.new_password()
        await staff.add_account(services, "bench", "operator", password)
        cookies = {COOKIE: await staff.sign_in(services, "bench", password) or ""}
        web = await stack.start_web()
        async with httpx2.AsyncClient(
            base_url=services.settings.web.base_url, cookies=cookies, timeout=600
        ) as http:
            console.print("Reading pages")
            # A search with one result redirects to it, and that page is timed as part of it.
            http.follow_redirects = True
            found["pages"] = {
                name: await timed(request, requests, PAGE_TARGET_MS)
                for name, request in pages(http, count).items()
            }
            found["pages"]["reports"] = await timed(
                lambda _: http.get("/console/reports"), max(requests // 4, 2), REPORT_TARGET_MS
            )
            console.print("Exporting")
            found["exports"] = {
                f"{sheet} of {days} days": await export(http, web, sheet, days)
                for sheet in Sheet
                for days in (30, 365)
            }
        return found


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--subscriptions", type=int, default=100_000, help="with 10 cycles each")
    parser.add_argument("--requests", type=int, default=20, help="of each page")
    parser.add_argument("--no-forecast", action="store_true", help="skip working it out")
    options = parser.parse_args()
    found = asyncio.run(
        measure(options.subscriptions, options.requests, with_forecast=not options.no_forecast)
    )
    print_figures(found, as_json=options.json)
    has_grown = any(each["growth_mb"] > GROWTH_TARGET_MB for each in found["exports"].values())
    sys.exit(has_grown or any(map(is_slow, found["pages"].values())))


if __name__ == "__main__":
    main()
