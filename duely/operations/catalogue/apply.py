"""Applying a catalogue: all of it or none, as often as one likes."""

from datetime import date

from duely import real_time
from duely.billing.errors import Refused
from duely.billing.plans.catalogue import Catalogue, Item, entry_name
from duely.billing.requests import ApplyCatalogue, CatalogueApplied
from duely.ledger import catalogue, reservations
from duely.ledger.engine import AsyncConnection
from duely.operations.catalogue.price_rises import Progress, follow_catalogue
from duely.operations.services import Services


async def show_catalogue(services: Services) -> Catalogue:
    async with services.ledger.reading() as connection:
        return await catalogue.whole(connection)


async def apply_catalogue(
    services: Services, request: ApplyCatalogue, actor: str, on_progress: Progress | None = None
) -> CatalogueApplied:
    given = request.catalogue.entries()
    async with services.ledger.transaction() as connection:
        before = await catalogue.lock_whole(connection)
        after, stored = before.updated_by(request.catalogue), before.entries()
        added = {key: entry for key, entry in given.items() if key not in stored}
        changed = {key: entry for key, entry in given.items() if stored.get(key, entry) != entry}
        for entry in changed.values():
            if isinstance(entry, Item):
                await _require_stock_for_reservations(connection, entry)
        if not request.preview:
            await catalogue.store(connection, added, changed)
    return CatalogueApplied(
        added=[entry_name(*key) for key in added],
        changed=[entry_name(*key) for key in changed],
        unchanged=len(given) - len(added) - len(changed),
        kept=[entry_name(*key) for key in stored if key not in given],
        warnings=list(after.unsellable()),
        repriced=await follow_catalogue(services, after, actor, request.preview, on_progress),
    )


async def _require_stock_for_reservations(connection: AsyncConnection, item: Item) -> None:
    if item.stock >= (await catalogue.item(connection, item.id, lock=True)).stock:
        return
    taken = await reservations.taken_by_day(connection, item.id, real_time.now().date(), date.max)
    day, most = max(taken, key=lambda step: step[1])
    if most > item.stock:
        message = f"item {item.id}: stock: cannot drop to {item.stock}, with {most} reserved"
        raise Refused("stock_reserved", f"{message} on {day}")
