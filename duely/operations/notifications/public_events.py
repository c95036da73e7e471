"""A timeline entry as webhooks and the events feed both tell it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.calendar import local
from duely.billing.effects import Entry, Kind
from duely.billing.subscriptions.subscription import Subscription
from duely.billing.values import Value
from duely.ledger.tables.subscriptions import orders, subscriptions
from duely.operations.subscriptions.orders import OrderView, find_orders
from duely.operations.subscriptions.show import summary_of
from duely.operations.subscriptions.views import SubscriptionSummary


class EventSubscription(SubscriptionSummary):
    metadata: dict[str, str]
    revision: Annotated[int, Field(description="Of two copies, the higher is the newer.")]


class EventData(Value):
    """The subscription and the order are as they stand now, so a late event is never stale."""

    text: str
    actor: str
    cycle: int | None
    change: int
    details: dict[str, Any]
    subscription: Annotated[
        EventSubscription | None, Field(description="Null for an alert about the installation.")
    ]
    order: OrderView | None


class PublicEvent(Value):
    id: str
    type: Kind
    timestamp: Annotated[datetime, Field(description="In the subscription's zone, on its clock.")]
    data: EventData


def installation_event(id: str, entry: Entry, actor: str) -> PublicEvent:
    data = EventData(
        text=entry.text,
        actor=actor,
        cycle=None,
        change=0,
        details=entry.data,
        subscription=None,
        order=None,
    )
    return PublicEvent(id=id, type=entry.kind, timestamp=entry.at, data=data)


async def public_events(
    connection: AsyncConnection, entries: Sequence[Row[Any]]
) -> list[PublicEvent]:
    """Takes rows of the timeline."""
    if not entries:
        return []
    about = await _subscriptions(connection, {entry.subscription_id for entry in entries})
    placed = await _orders(connection, [entry for entry in entries if entry.cycle is not None])
    return [
        PublicEvent(
            id=entry.uid,
            type=entry.kind,
            timestamp=local(entry.at, about[entry.subscription_id].timezone),
            data=EventData(
                text=entry.text,
                actor=entry.actor,
                cycle=entry.cycle,
                change=entry.change,
                details=entry.data,
                subscription=about[entry.subscription_id],
                order=placed.get((entry.subscription_id, entry.cycle, entry.change)),
            ),
        )
        for entry in entries
    ]


async def _subscriptions(
    connection: AsyncConnection, ids: set[str]
) -> dict[str, EventSubscription]:
    table = subscriptions.c
    query = select(table.state, table.next_action_at, table.next_action).where(table.id.in_(ids))
    found = {}
    for state, at, next_action in await connection.execute(query):
        subscription = Subscription.model_validate(state)
        found[subscription.id] = EventSubscription(
            **summary_of(subscription, at, next_action),
            metadata=subscription.metadata,
            revision=subscription.revision,
        )
    return found


async def _orders(
    connection: AsyncConnection, entries: Sequence[Row[Any]]
) -> dict[tuple[str, int, int], OrderView]:
    if not entries:
        return {}
    conditions = [
        orders.c.subscription_id.in_({entry.subscription_id for entry in entries}),
        orders.c.cycle.in_({entry.cycle for entry in entries}),
    ]
    found = await find_orders(connection, conditions)
    return {(order.subscription_id, order.cycle, order.change): order for order in found}
