"""What it takes to match a gateway's news with its payment."""

from sqlalchemy import Column, Index, Table, Text, UniqueConstraint

from duely.ledger.columns import Json, Serial, Utc, metadata
from duely.ledger.engine import partial
from duely.ledger.tables.subscriptions import attempts

# Some news names only the payment or page that was prepared.
Index("attempts_by_handle", attempts.c.handle, **partial("handle IS NOT NULL"))

payment_news = Table(
    "payment_news",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("gateway", Text, nullable=False),
    Column("payment_id", Text, nullable=False),
    Column("news_id", Text, nullable=False),
    Column("news", Json, nullable=False),
    Column("received_at", Utc, nullable=False),
    UniqueConstraint("gateway", "payment_id", "news_id"),
    sqlite_autoincrement=True,
)
