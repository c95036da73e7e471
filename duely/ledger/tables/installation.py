"""The one row that says whose ledger this is."""

from sqlalchemy import CheckConstraint, Column, Integer, Table, Text

from duely.ledger.columns import Utc, metadata

installation = Table(
    "installation",
    metadata,
    Column("only_row", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("created_at", Utc, nullable=False),
    CheckConstraint("only_row = 1", name="only_row"),
)
