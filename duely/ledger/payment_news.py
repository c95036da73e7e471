"""Refunds and disputes as gateways told them. Any payment may prove to be a signup's checkout."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely import real_time
from duely.billing.values import Value
from duely.ledger.engine import insert_new
from duely.ledger.tables.gateway_webhooks import payment_news


async def keep(
    connection: AsyncConnection, gateway: str, payment_id: str, news_id: str, news: Value
) -> None:
    row = {"gateway": gateway, "payment_id": payment_id, "news_id": news_id, "news": news}
    await connection.execute(
        insert_new(connection, payment_news), row | {"received_at": real_time.now()}
    )


async def about(connection: AsyncConnection, gateway: str, payment_id: str | None) -> list[Any]:
    """In the order in which it came."""
    query = select(payment_news.c.news).filter_by(gateway=gateway, payment_id=payment_id)
    return list(await connection.scalars(query.order_by(payment_news.c.id)))
