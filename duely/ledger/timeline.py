"""Receipts, the timeline, orders and alerts: what a decision leaves behind."""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely import real_time
from duely.billing.effects import Entry, Kind, PlaceOrder, RaiseAlert
from duely.billing.subscriptions.subscription import Subscription
from duely.ledger.engine import insert_new
from duely.ledger.tables.subscriptions import orders
from duely.ledger.tables.timeline import alerts, receipts, timeline
from duely.messages import Receipt

_RECEIPT = select(receipts.c.digest, receipts.c.receipt).where(
    receipts.c.subscription_id == bindparam("id"), receipts.c.event_id == bindparam("event_id")
)
_NEW_RECEIPT = insert(receipts)
_NEW_ENTRY = insert(timeline)
_NEW_ORDER = insert(orders).returning(orders.c.number)


class Recorded(Entry):
    """An entry as the timeline holds it."""

    uid: str
    subscription_id: str
    actor: str
    recorded_at: datetime
    """Real time, where `at` is on the subscription's clock."""


async def stored_receipt(
    connection: AsyncConnection, subscription: str, event_id: str
) -> tuple[str, Receipt] | None:
    """The digest of the event that had this ID, and its receipt."""
    row = (await connection.execute(_RECEIPT, {"id": subscription, "event_id": event_id})).first()
    return (row.digest, Receipt.model_validate(row.receipt)) if row else None


async def store_receipt(
    connection: AsyncConnection, subscription: str, event_id: str, digest: str, receipt: Receipt
) -> None:
    row = {"subscription_id": subscription, "event_id": event_id, "digest": digest}
    await connection.execute(_NEW_RECEIPT, row | {"receipt": receipt})


def new_event_id() -> str:
    return f"evt_{uuid4().hex}"


async def append(
    connection: AsyncConnection, subscription: str, entries: Sequence[Entry], actor: str
) -> list[Recorded]:
    now = real_time.now()
    recorded = [
        Recorded(
            **dict(entry),
            uid=new_event_id(),
            subscription_id=subscription,
            actor=actor,
            recorded_at=now,
        )
        for entry in entries
    ]
    if recorded:
        await connection.execute(_NEW_ENTRY, [dict(entry) for entry in recorded])
    return recorded


async def place_order(
    connection: AsyncConnection,
    subscription: Subscription,
    order: PlaceOrder,
    number: int | None = None,
) -> Entry:
    """It gets back the `number` that it had before a restore, if that is still free."""
    cycle, total = order.cycle, order.cycle.bill.total
    is_free = number and not await connection.scalar(
        select(orders.c.number).filter_by(number=number)
    )
    number = await connection.scalar(
        _NEW_ORDER,
        {
            "subscription_id": subscription.id,
            "cycle": cycle.number,
            "change": cycle.change,
            "placed_at": order.at,
            "period_start": cycle.period_start,
            "period_end": cycle.period_end,
            "currency": total.currency,
            "total": total.minor,
            "bill": cycle.bill,
            "at_checkout": order.at_checkout,
            "customer": subscription.customer,
            "billing_address": subscription.billing_address,
            "shipping_address": subscription.shipping_address,
        }
        | ({"number": number} if is_free else {}),
    )
    return Entry(
        at=order.at,
        kind=Kind.ORDER_PLACED,
        text=f"Order {number} placed for {cycle.label}: {total}",
        cycle=cycle.number,
        change=cycle.change,
        data={"order_id": number, "total": total.major, "at_checkout": order.at_checkout},
    )


async def raise_alert(
    connection: AsyncConnection, subscription: str | None, alert: RaiseAlert
) -> Entry | None:
    """None if this alert is open already."""
    row = {
        "key": alert.key,
        "kind": alert.kind,
        "message": alert.message,
        "subscription_id": subscription,
        "raised_at": real_time.now(),
        **dict(alert.ticket or {}),
    }
    if not (await connection.execute(insert_new(connection, alerts), row)).rowcount:
        return None
    return Entry(
        at=alert.at,
        kind=Kind.ALERT_RAISED,
        text=f"Alert: {alert.message}",
        cycle=alert.ticket.cycle if alert.ticket else None,
        change=alert.ticket.change if alert.ticket else 0,
        data={"alert": alert.kind},
    )


async def clear_alert(connection: AsyncConnection, key: str) -> None:
    await clear_alerts(connection, [key])


async def clear_alerts(connection: AsyncConnection, keys: Sequence[str]) -> None:
    are_open = alerts.c.key.in_(keys) & alerts.c.cleared_at.is_(None)
    await connection.execute(update(alerts).where(are_open).values(cleared_at=real_time.now()))
