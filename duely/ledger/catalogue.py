"""The stored catalogue."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.catalogue import Catalogue, Item, Plan
from duely.billing.errors import NotFound
from duely.ledger.tables.catalogue import catalogue


async def excerpt(
    connection: AsyncConnection, plans: Iterable[str | None], coupon: str | None = None
) -> Catalogue:
    """These plans with their items, and this coupon: all that one decision needs."""
    found = [Plan.model_validate(entry) for entry in await _entries(connection, "plans", plans)]
    items = (plan.rental.item for plan in found if plan.rental)
    return Catalogue.model_validate(
        {
            "plans": found,
            "items": await _entries(connection, "items", items),
            "coupons": await _entries(connection, "coupons", [coupon and coupon.upper()]),
        }
    )


async def lock_item(connection: AsyncConnection, id: str) -> Item:
    """Whoever changes an item's reservations holds this lock until the transaction ends."""
    query = select(catalogue.c.entry).where(catalogue.c.section == "items", catalogue.c.id == id)
    if entry := await connection.scalar(query.with_for_update()):
        return Item.model_validate(entry)
    raise NotFound(f"The catalogue has no item {id}")


async def _entries(
    connection: AsyncConnection, section: str, ids: Iterable[str | None]
) -> list[Any]:
    if not (wanted := {id for id in ids if id}):
        return []
    these = (catalogue.c.section == section) & catalogue.c.id.in_(wanted)
    return list(await connection.scalars(select(catalogue.c.entry).where(these)))
