"""The next 90 days, by running the billing rules forward on every subscription.

That takes minutes on a large book, so there a worker does it now and then and stores the result.
"""

import asyncio
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import takewhile

import structlog

from duely import real_time
from duely.billing.errors import Unavailable
from duely.billing.money import to_major
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.values import Value
from duely.ledger import forecast, subscription_scans, subscriptions
from duely.operations.batches import Progress
from duely.operations.services import Services
from duely.operations.subscriptions.projection import Projection

HORIZON = timedelta(days=90)
SMALL_BOOK = 200
"""Up to this many subscriptions, it is worked out afresh for every report."""
FRESH_FOR = timedelta(hours=6)
_CHECK_SECONDS = 600
_REST_SECONDS = 0.004
"""After each subscription, so that a worker's renewals keep most of its time."""

log = structlog.get_logger()


class Week(Value):
    starts_on: date
    cycles: int
    amount: Decimal


class Expected(Value):
    cycles: int
    amount: Decimal
    weeks: list[Week]


class Forecast(Value):
    computed_at: datetime
    currencies: dict[str, Expected]


async def current(services: Services) -> Forecast | None:
    """None for a large book that nobody has worked through yet."""
    if await _is_small(services):
        return await _compute(services)
    stored = await forecast.load(services.ledger)
    return Forecast.model_validate(stored) if stored else None


async def refresh(services: Services, progress: Progress | None = None) -> None:
    await forecast.claim(services.ledger, timedelta(0))
    await forecast.store(services.ledger, await _compute(services, progress=progress))


async def refresh_if_stale(services: Services) -> None:
    if not await _is_small(services) and await forecast.claim(services.ledger, FRESH_FOR):
        await forecast.store(services.ledger, await _compute(services, _REST_SECONDS))


async def run_forecaster(services: Services) -> None:
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        try:
            await refresh_if_stale(services)
        except Unavailable as error:
            log.warning("the forecast cannot be refreshed", cause=error.message)
        except Exception:
            # A report is not worth stopping a worker for.
            log.exception("the forecast failed")


async def _is_small(services: Services) -> bool:
    return await subscription_scans.count_renewing(services.ledger, SMALL_BOOK + 1) <= SMALL_BOOK


async def _compute(
    services: Services, rest_seconds: float = 0, progress: Progress | None = None
) -> Forecast:
    now = real_time.now()
    starts = [now.date() + timedelta(days=day) for day in range(0, HORIZON.days + 1, 7)]
    counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(starts))
    amounts: dict[str, list[int]] = defaultdict(lambda: [0] * len(starts))
    seen = 0
    async for ids in subscription_scans.renewing(services.ledger).pages():
        async with services.ledger.snapshot() as connection:
            page = await subscriptions.load_many(connection, ids)
        for subscription in page:
            with services.set_aside.if_it_fails(subscription.id):
                for day, amount in _payments(services, subscription, now):
                    week = max((day - starts[0]).days // 7, 0)
                    counts[subscription.terms.currency][week] += 1
                    amounts[subscription.terms.currency][week] += amount
            await asyncio.sleep(rest_seconds)
        seen += len(page)
        if progress:
            progress(f"Forecasting: {seen:,} subscriptions so far")
    expected = {
        currency: Expected(
            cycles=sum(counts[currency]),
            amount=to_major(sum(amounts[currency]), currency),
            weeks=[
                Week(starts_on=start, cycles=count, amount=to_major(amount, currency))
                for start, count, amount in zip(
                    starts, counts[currency], amounts[currency], strict=True
                )
            ],
        )
        for currency in sorted(counts)
    }
    return Forecast(computed_at=now, currencies=expected)


def _payments(
    services: Services, subscription: Subscription, now: datetime
) -> list[tuple[date, int]]:
    """Each on its real day, whatever a test clock says."""
    if subscription.dormant:
        return []
    clock = subscription.clock
    end = clock.reading(now) + HORIZON
    coming = takewhile(
        lambda c: c.due_at < end, Projection(services, subscription).payments_to_come()
    )
    return [
        (min(c.due_at - clock.offset, now + HORIZON).astimezone(UTC).date(), c.bill.total.minor)
        for c in coming
    ]
