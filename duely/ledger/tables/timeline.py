"""What happened, what is still to be applied, and what is still to go out."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, Table, Text, UniqueConstraint

from duely.ledger.columns import Json, Serial, Utc, metadata
from duely.ledger.engine import partial

receipts = Table(
    "receipts",
    metadata,
    Column("subscription_id", ForeignKey("subscriptions.id"), primary_key=True),
    Column("event_id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("receipt", Json, nullable=False),
)

timeline = Table(
    "timeline",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uid", Text, nullable=False),
    Column("subscription_id", ForeignKey("subscriptions.id"), nullable=False),
    Column("at", Utc, nullable=False),
    Column("recorded_at", Utc, nullable=False),
    Column("actor", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("cycle", Integer),
    Column("change", Integer, nullable=False),
    Column("data", Json, nullable=False),
    # Its place in the events feed, which it gets after its commit.
    Column("position", BigInteger),
    Index(None, "subscription_id", "id"),
    Index("timeline_positions", "position", unique=True, **partial("position IS NOT NULL")),
    Index("timeline_unplaced", "id", **partial("position IS NULL")),
    sqlite_autoincrement=True,
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("subscription_id", ForeignKey("subscriptions.id"), nullable=False),
    Column("event_id", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("event", Json, nullable=False),
    Column("received_at", Utc, nullable=False),
    UniqueConstraint("subscription_id", "event_id"),
    sqlite_autoincrement=True,
)

parcels = Table(
    "parcels",
    metadata,
    Column("id", Text, primary_key=True),
    # No foreign key, as a signup comes before its subscription.
    Column("subscription_id", Text, nullable=False),
    Column("command", Json, nullable=False),
    Column("left_at", Utc, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("key", Text),
    Column("subscription_id", Text),
    Column("payload", Json, nullable=False),
    Column("created_at", Utc, nullable=False),
    Column("available_at", Utc, nullable=False),
    Column("tries", Integer, nullable=False, server_default="0"),
    Column("last_error", Text),
    Column("delivered_at", Utc),
    Index("outbox_keys", "channel", "key", unique=True, **partial("key IS NOT NULL")),
    Index("outbox_of_subscription", "subscription_id", **partial("delivered_at IS NULL")),
    Index("outbox_waiting", "channel", "available_at", **partial("delivered_at IS NULL")),
    sqlite_autoincrement=True,
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("subscription_id", Text, index=True),
    Column("cycle", Integer),
    Column("change", Integer),
    Column("attempt", Integer),
    Column("raised_at", Utc, nullable=False),
    Column("cleared_at", Utc),
    Index("alerts_one_open", "key", unique=True, **partial("cleared_at IS NULL")),
    sqlite_autoincrement=True,
)
