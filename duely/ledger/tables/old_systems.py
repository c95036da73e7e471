"""Activated subscriptions that still exist in the system that they were imported from."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, Table, Text, false

from duely.ledger.columns import Json, Utc, metadata

watches = Table(
    "watches",
    metadata,
    Column("subscription_id", ForeignKey("subscriptions.id"), primary_key=True),
    Column("system", Text, nullable=False),
    Column("old_id", Text, nullable=False),
    Column("since", Utc, nullable=False),
    Column("seen", Json),
    Column("revision", Integer, nullable=False, server_default="0"),
    Column("ended_at", Utc),
    Index(None, "system", "old_id"),
)

old_system_polls = Table(
    "old_system_polls",
    metadata,
    Column("system", Text, primary_key=True),
    Column("read_up_to", Utc, nullable=False),
    Column("started_at", Utc, nullable=False),
    Column("is_switched_off", Boolean, nullable=False, server_default=false()),
)
