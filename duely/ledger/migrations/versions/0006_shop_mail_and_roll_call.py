"""What a shop has mailed, a refund there that moved no money, and the search for deleted orders."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("shop_orders", sa.Column("mailed", sa.JSON()))
    op.add_column("shop_orders", sa.Column("unsent_refund", sa.JSON()))
    op.add_column("shop_polls", sa.Column("called_down_to", sa.BigInteger()))
    unpaid = sa.text("agreed_state = 'awaiting_payment'")
    op.create_index(
        "shop_orders_unpaid",
        "shop_orders",
        ["order_number"],
        postgresql_where=unpaid,
        sqlite_where=unpaid,
    )
    waiting = sa.text("delivered_at IS NULL")
    op.create_index(
        "outbox_of_subscription",
        "outbox",
        ["subscription_id"],
        postgresql_where=waiting,
        sqlite_where=waiting,
    )
