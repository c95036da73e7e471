"""Who may use the console. Only a hash of each password and session token is kept."""

from sqlalchemy import Column, ForeignKey, Table, Text

from duely.ledger.columns import Utc, metadata

staff = Table(
    "staff",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text, nullable=False),
    Column("created_at", Utc, nullable=False),
)

staff_sessions = Table(
    "staff_sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", ForeignKey("staff.name", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Utc, nullable=False),
)
