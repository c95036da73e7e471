"""Moving many subscriptions to new prices. A run that is cut short is finished by the next."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from uuid import uuid4

from duely import real_time
from duely.billing.commands import Reprice
from duely.billing.errors import InvalidInput, Refused, SetAside
from duely.billing.plans import price_rises
from duely.billing.plans.catalogue import Catalogue
from duely.billing.plans.price_rises import PriceRule, Prices
from duely.billing.requests import NewPrice, RaisePrices, Repriced
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.unit_of_work import UnitOfWork
from duely.ledger import catalogue, inbox, repricing
from duely.ledger.repricing import Cohort
from duely.operations.services import Services

BATCH = 200
MOST_LISTED = 1000

Progress = Callable[[int], None]
"""Is told how many subscriptions have been looked at."""


async def raise_prices(
    services: Services, request: RaisePrices, actor: str, on_progress: Progress | None = None
) -> Repriced:
    rise = request.rise
    async with services.ledger.reading() as connection:
        offered = await catalogue.excerpt(connection, [rise.plan])
    cohort = Cohort("locked", offered.plan(rise.plan).id if rise.plan else None)
    rule = price_rises.raised_prices(rise, offered)
    return await _reprice(services, cohort, rule, actor, request.preview, on_progress)


async def follow_catalogue(
    services: Services, offered: Catalogue, actor: str, preview: bool, on_progress: Progress | None
) -> Repriced:
    """Brings those whose renewal price is current in line with the catalogue."""
    cohort = Cohort("current")
    rule = price_rises.current_prices(offered)
    return await _reprice(services, cohort, rule, actor, preview, on_progress)


async def _reprice(
    services: Services,
    cohort: Cohort,
    rule: PriceRule,
    actor: str,
    preview: bool,
    on_progress: Progress | None,
) -> Repriced:
    listed: list[NewPrice] = []
    passed_over: Counter[str] = Counter()
    seen = count = unchanged = 0
    async for batch in _batches(services, cohort):
        commands: dict[str, Reprice] = {}
        for subscription, posted in batch:
            try:
                with services.set_aside.running_rules(subscription.id):
                    if (prices := rule(subscription)) is None:
                        continue
                    if prices == (posted or price_rises.heading_for(subscription)):
                        unchanged += 1
                        continue
                    if subscription.dormant:
                        raise Refused("dormant", "Imported and not activated")
                    command = Reprice(unit_prices=prices, plan=subscription.terms.plan)
                    work = UnitOfWork(subscription, services.context(), real_time.now())
                    foreseen = price_rises.foresee(work, command)
            except (InvalidInput, Refused, SetAside) as error:
                passed_over[error.message] += 1
                continue
            commands[subscription.id] = command
            if len(listed) < MOST_LISTED:
                listed.append(foreseen)
        if commands and not preview:
            await _post(services, commands, actor)
        seen, count = seen + len(batch), count + len(commands)
        if on_progress:
            on_progress(seen)
    warnings = [f"{why}: {many} left at the old price" for why, many in passed_over.items()]
    return Repriced(count=count, unchanged=unchanged, changes=listed, warnings=warnings)


async def _batches(
    services: Services, cohort: Cohort
) -> AsyncIterator[list[tuple[Subscription, Prices | None]]]:
    """Open subscriptions, each with any prices that are on their way to it."""
    after = ""
    while True:
        async with services.ledger.snapshot() as connection:
            found = await repricing.page(connection, cohort, after, BATCH)
            posted = await repricing.posted_prices(connection, [each.id for each in found])
        if not found:
            return
        after = found[-1].id
        yield [(each, posted.get(each.id)) for each in found]


async def _post(services: Services, commands: dict[str, Reprice], actor: str) -> None:
    event_id = repricing.EVENT_PREFIX + uuid4().hex
    events = {id: inbox.Posted(event_id, command, actor) for id, command in commands.items()}
    async with services.ledger.transaction() as connection:
        await inbox.post_each(connection, events)
    services.outbox_filled.set()
