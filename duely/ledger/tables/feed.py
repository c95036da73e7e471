"""Each timeline entry's place in the events feed, which it gets after its commit."""

from sqlalchemy import BigInteger, Column, Index

from duely.ledger.engine import partial
from duely.ledger.tables.journal import timeline

position = Column("position", BigInteger)
timeline.append_column(position)

Index("timeline_positions", position, unique=True, **partial("position IS NOT NULL"))
Index("timeline_unplaced", timeline.c.id, **partial("position IS NULL"))
