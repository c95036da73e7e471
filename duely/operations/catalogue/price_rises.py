"""Moving many subscriptions to new prices. A run that is cut short is finished by the next."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import UTC, datetime
from uuid import uuid4

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.commands import Reprice
from duely.billing.errors import InvalidInput, Refused
from duely.billing.plans import price_rises
from duely.billing.plans.catalogue import Catalogue
from duely.billing.plans.price_rises import PriceRule, Prices
from duely.billing.requests import NewPrice, RaisePrices, Repriced
from duely.billing.subscriptions.status import ENDED
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.unit_of_work import UnitOfWork
from duely.ledger import catalogue, inbox
from duely.ledger.tables.subscriptions import subscriptions
from duely.ledger.tables.timeline import inbox as waiting
from duely.operations.services import Services

BATCH = 200
MOST_LISTED = 1000
EVENT_PREFIX = "reprice/"

Progress = Callable[[int], None]
"""Is told how many subscriptions have been looked at."""

_RENEWAL_PRICE = subscriptions.c.state[("terms", "renewal_price")].as_string()


async def raise_prices(
    services: Services, request: RaisePrices, actor: str, on_progress: Progress | None = None
) -> Repriced:
    rise = request.rise
    async with services.ledger.reading() as connection:
        offered = await catalogue.excerpt(connection, [rise.plan])
    chosen = _RENEWAL_PRICE == "locked"
    if rise.plan:
        chosen &= subscriptions.c.plan == offered.plan(rise.plan).id
    rule = price_rises.raised_prices(rise, offered)
    return await _reprice(services, chosen, rule, actor, request.preview, on_progress)


async def follow_catalogue(
    services: Services, offered: Catalogue, actor: str, preview: bool, on_progress: Progress | None
) -> Repriced:
    """Brings those whose renewal price is current in line with the catalogue."""
    chosen = subscriptions.c.plan.is_not(None) & (_RENEWAL_PRICE == "current")
    rule = price_rises.current_prices(offered)
    return await _reprice(services, chosen, rule, actor, preview, on_progress)


async def _reprice(
    services: Services,
    chosen: ColumnElement[bool],
    rule: PriceRule,
    actor: str,
    preview: bool,
    on_progress: Progress | None,
) -> Repriced:
    listed: list[NewPrice] = []
    passed_over: Counter[str] = Counter()
    seen = count = unchanged = 0
    async for batch in _batches(services, chosen):
        commands: dict[str, Reprice] = {}
        for subscription, heading_for in batch:
            try:
                if (prices := rule(subscription)) is None:
                    continue
                if prices == heading_for:
                    unchanged += 1
                    continue
                if subscription.dormant:
                    raise Refused("dormant", "Imported and not activated")
                command = Reprice(unit_prices=prices, plan=subscription.terms.plan)
                work = UnitOfWork(subscription, services.context(), datetime.now(UTC))
                foreseen = price_rises.foresee(work, command)
            except (InvalidInput, Refused) as error:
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
    services: Services, chosen: ColumnElement[bool]
) -> AsyncIterator[list[tuple[Subscription, Prices]]]:
    """Open subscriptions, each with the prices that it is heading for."""
    table, after = subscriptions.c, ""
    query = select(table.state).where(chosen, table.status.not_in(ENDED)).order_by(table.id)
    while True:
        async with services.ledger.snapshot() as connection:
            states = await connection.scalars(query.where(table.id > after).limit(BATCH))
            found = [Subscription.model_validate(state) for state in states]
            posted = await _posted_prices(connection, [each.id for each in found])
        if not found:
            return
        after = found[-1].id
        yield [(each, posted.get(each.id) or price_rises.heading_for(each)) for each in found]


async def _posted_prices(connection: AsyncConnection, ids: Sequence[str]) -> dict[str, Prices]:
    """What earlier runs have posted and no workflow has applied yet."""
    rows = await connection.execute(
        select(waiting.c.subscription_id, waiting.c.event)
        .where(waiting.c.subscription_id.in_(ids), waiting.c.event_id.startswith(EVENT_PREFIX))
        .order_by(waiting.c.id)
    )
    return {id: Reprice.model_validate(event).unit_prices for id, event in rows}


async def _post(services: Services, commands: dict[str, Reprice], actor: str) -> None:
    event_id = EVENT_PREFIX + uuid4().hex
    events = {id: inbox.Posted(event_id, command, actor) for id, command in commands.items()}
    async with services.ledger.transaction() as connection:
        await inbox.post_each(connection, events)
    services.outbox_filled.set()
