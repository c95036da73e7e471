"""Moving many subscriptions to new prices. A run that is cut short is finished by the next."""

from collections import Counter
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from duely.billing.book_requests import MONTHS, MOST_LISTED
from duely.billing.commands import Command
from duely.billing.forecast import Forecast
from duely.billing.plans import price_rises
from duely.billing.plans.comparison import Comparison, Tally, compare
from duely.billing.plans.price_rises import PriceList, RaiseLocked, Step
from duely.billing.requests import NewPrice, RaisePrices, Repriced
from duely.ledger import catalogue, inbox, repricing
from duely.ledger.repricing import Cohort
from duely.operations.reports.walk import Progress, walk
from duely.operations.services import Services

SET_ASIDE = "Set aside, with an alert"


class _Move(NamedTuple):
    command: Command
    price: NewPrice
    comparison: Comparison


class _Finding(NamedTuple):
    move: _Move | None
    refusals: set[str]
    has_the_price: bool


async def raise_prices(
    services: Services, request: RaisePrices, actor: str, progress: Progress | None = None
) -> Repriced:
    rise = request.rise
    async with services.ledger.reading() as connection:
        offered = await catalogue.excerpt(connection, [rise.plan])
    cohort = Cohort("locked", offered.plan(rise.plan).id if rise.plan else None)
    step = RaiseLocked(rise, PriceList(offered))
    return await take_step(services, cohort, step, actor, request.preview, progress)


async def take_step(
    services: Services,
    cohort: Cohort,
    step: Step,
    actor: str,
    preview: bool,
    progress: Progress | None,
) -> Repriced:
    listed: list[NewPrice] = []
    tally, refusals, count, unchanged = Tally(), Counter[str](), 0, 0
    book = repricing.members(services.ledger, cohort)
    async for page, set_aside in walk(services, book, partial(_try, step), progress):
        moves = [finding.move for finding in page if finding.move]
        if moves and not preview:
            await _post(services, moves, actor)
        for move in moves:
            tally.add(move.comparison)
        listed += [move.price for move in moves[: MOST_LISTED - len(listed)]]
        refusals.update(why for finding in page for why in finding.refusals)
        refusals[SET_ASIDE] += set_aside
        count += len(moves)
        unchanged += sum(finding.has_the_price for finding in page)
    return Repriced(
        **dict(tally.result()),
        count=count,
        unchanged=unchanged,
        changes=listed,
        warnings=left_alone(refusals),
    )


def left_alone(refusals: Counter[str]) -> list[str]:
    return [f"{why}: {many} left at the old price" for why, many in refusals.items() if many]


def _try(step: Step, before: Forecast) -> _Finding:
    moved, move = price_rises.move(before, [step]), None
    if command := moved.commands.get(step.command_line):
        move = _Move(command, price_rises.new_price(moved.forecast), compare(before, moved, MONTHS))
    return _Finding(move, moved.refusals, moved.has_the_price)


async def _post(services: Services, moves: list[_Move], actor: str) -> None:
    event_id = repricing.EVENT_PREFIX + uuid4().hex
    events = {m.price.subscription: inbox.Posted(event_id, m.command, actor) for m in moves}
    async with services.ledger.transaction() as connection:
        await inbox.post_each(connection, events)
    services.outbox_filled.set()
