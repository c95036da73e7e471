"""What gateways have told of refunds and disputes, kept for a signup that comes after it."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "payment_news",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("payment_id", sa.Text(), nullable=False),
        sa.Column("news_id", sa.Text(), nullable=False),
        sa.Column("news", sa.JSON(), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="payment_news_pk"),
        sa.UniqueConstraint(
            "gateway", "payment_id", "news_id", name="payment_news_gateway_payment_id_news_id_key"
        ),
        sqlite_autoincrement=True,
    )
