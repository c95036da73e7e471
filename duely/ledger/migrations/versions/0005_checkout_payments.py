"""Payments that a shop's checkout took, which several subscriptions can share."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("checkout_total", sa.BigInteger()))
