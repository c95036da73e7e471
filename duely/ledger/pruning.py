"""Removing what has done its work. The books, the timeline and senders' keys stay for ever."""

from datetime import timedelta

from sqlalchemy import delete

from duely import real_time
from duely.ledger.engine import Ledger
from duely.ledger.tables.customer_pages import setup_pages
from duely.ledger.tables.gateway_webhooks import payment_news
from duely.ledger.tables.timeline import outbox, parcels

KEPT_FOR = (
    (parcels.c.left_at, timedelta(days=1)),
    (outbox.c.delivered_at, timedelta(days=30)),
    (setup_pages.c.opened_at, timedelta(days=90)),
    (payment_news.c.received_at, timedelta(days=90)),
)


async def prune(ledger: Ledger) -> None:
    for since, life in KEPT_FOR:
        async with ledger.statement() as connection:
            await connection.execute(delete(since.table).where(since < real_time.now() - life))
