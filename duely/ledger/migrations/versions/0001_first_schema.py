"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=True),
        sa.Column("cycle", sa.Integer(), nullable=True),
        sa.Column("change", sa.Integer(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=True),
        sa.Column("raised_at", TIME, nullable=False),
        sa.Column("cleared_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("alerts_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "alerts_one_open",
        "alerts",
        ["key"],
        unique=True,
        postgresql_where=sa.text("cleared_at IS NULL"),
        sqlite_where=sa.text("cleared_at IS NULL"),
    )
    op.create_index(op.f("alerts_subscription_id"), "alerts", ["subscription_id"], unique=False)
    op.create_table(
        "allowances",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("wake_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("allowances_pk")),
    )
    op.create_index(op.f("allowances_customer_id"), "allowances", ["customer_id"], unique=False)
    op.create_index(op.f("allowances_wake_at"), "allowances", ["wake_at"], unique=False)
    op.create_table(
        "api_keys",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("last4", sa.Text(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("api_keys_pk")),
        sa.UniqueConstraint("digest", name=op.f("api_keys_digest_key")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "catalogue",
        sa.Column("section", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("entry", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("section", "id", name=op.f("catalogue_pk")),
    )
    op.create_table(
        "credit_balances",
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("balance", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("balance >= 0", name=op.f("credit_balances_never_overdrawn")),
        sa.PrimaryKeyConstraint("customer_id", name=op.f("credit_balances_pk")),
    )
    op.create_table(
        "forecast",
        sa.Column("only_row", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("figures", sa.JSON(), nullable=True),
        sa.CheckConstraint("only_row = 1", name=op.f("forecast_only_row")),
        sa.PrimaryKeyConstraint("only_row", name=op.f("forecast_pk")),
    )
    op.create_table(
        "installation",
        sa.Column("only_row", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("namespace_id", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.CheckConstraint("only_row = 1", name=op.f("installation_only_row")),
        sa.PrimaryKeyConstraint("only_row", name=op.f("installation_pk")),
    )
    op.create_table(
        "mrr_changes",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("movement", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("subscribers", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("mrr_changes_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "outbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("subscription_id", sa.Text(), nullable=True),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("available_at", TIME, nullable=False),
        sa.Column("tries", sa.Integer(), server_default="0", nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("delivered_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("outbox_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "outbox_keys",
        "outbox",
        ["channel", "key"],
        unique=True,
        postgresql_where=sa.text("key IS NOT NULL"),
        sqlite_where=sa.text("key IS NOT NULL"),
    )
    op.create_index(
        "outbox_waiting",
        "outbox",
        ["channel", "available_at"],
        unique=False,
        postgresql_where=sa.text("delivered_at IS NULL"),
        sqlite_where=sa.text("delivered_at IS NULL"),
    )
    op.create_table(
        "shop_polls",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("read_up_to", TIME, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("shop_polls_pk")),
    )
    op.create_table(
        "staff",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("staff_pk")),
    )
    op.create_table(
        "stops",
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("cause", name=op.f("stops_pk")),
    )
    op.create_table(
        "subscriptions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("signup_digest", sa.Text(), nullable=False),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("plan", sa.Text(), nullable=True),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("paid_through", TIME, nullable=True),
        sa.Column("next_action_at", TIME, nullable=True),
        sa.Column("next_action", sa.Text(), nullable=False),
        sa.Column("wake_at", TIME, nullable=True),
        sa.Column("remind_at", TIME, nullable=True),
        sa.Column("swept_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("subscriptions_pk")),
    )
    op.create_index(
        "subscriptions_by_next_action", "subscriptions", ["next_action_at"], unique=False
    )
    op.create_index(
        op.f("subscriptions_customer_id"), "subscriptions", ["customer_id"], unique=False
    )
    op.create_index(op.f("subscriptions_plan"), "subscriptions", ["plan"], unique=False)
    op.create_index(op.f("subscriptions_remind_at"), "subscriptions", ["remind_at"], unique=False)
    op.create_index(
        op.f("subscriptions_status_id"), "subscriptions", ["status", "id"], unique=False
    )
    op.create_index(op.f("subscriptions_token"), "subscriptions", ["token"], unique=False)
    op.create_index(op.f("subscriptions_wake_at"), "subscriptions", ["wake_at"], unique=False)
    op.create_table(
        "test_link_key",
        sa.Column("only_row", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.CheckConstraint("only_row = 1", name=op.f("test_link_key_only_row")),
        sa.PrimaryKeyConstraint("only_row", name=op.f("test_link_key_pk")),
    )
    op.create_table(
        "test_mailbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("html", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("test_mailbox_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "units_taken",
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("difference", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("item", "day", name=op.f("units_taken_pk")),
    )
    op.create_table(
        "credit_entries",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("balance", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["customer_id"],
            ["credit_balances.customer_id"],
            name=op.f("credit_entries_credit_balances_fk"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("credit_entries_pk")),
        sa.UniqueConstraint("customer_id", "key", name=op.f("credit_entries_customer_id_key_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("credit_entries_customer_id_id"), "credit_entries", ["customer_id", "id"], unique=False
    )
    op.create_table(
        "cycles",
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("change", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("period_start", TIME, nullable=False),
        sa.Column("period_end", TIME, nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("bill", sa.JSON(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("ordered", sa.Boolean(), nullable=False),
        sa.Column("paid_outside_at", TIME, nullable=True),
        sa.Column("chase_at", TIME, nullable=True),
        sa.Column("dunning", sa.JSON(), nullable=True),
        sa.Column("is_live", sa.Boolean(), nullable=False),
        sa.Column("refund_count", sa.Integer(), server_default="0", nullable=False),
        sa.CheckConstraint("total >= 0", name=op.f("cycles_total")),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name=op.f("cycles_subscriptions_fk")
        ),
        sa.PrimaryKeyConstraint("subscription_id", "number", "change", name=op.f("cycles_pk")),
    )
    op.create_index("cycles_by_date", "cycles", ["due_at"], unique=False)
    op.create_index(
        "cycles_not_paid",
        "cycles",
        ["status", "due_at"],
        unique=False,
        postgresql_where=sa.text("status <> 'paid'"),
        sqlite_where=sa.text("status <> 'paid'"),
    )
    op.create_table(
        "inbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("event", sa.JSON(), nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name=op.f("inbox_subscriptions_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("inbox_pk")),
        sa.UniqueConstraint(
            "subscription_id", "event_id", name=op.f("inbox_subscription_id_event_id_key")
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receipts",
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("receipt", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name=op.f("receipts_subscriptions_fk")
        ),
        sa.PrimaryKeyConstraint("subscription_id", "event_id", name=op.f("receipts_pk")),
    )
    op.create_table(
        "reservations",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("quantity", sa.Integer(), nullable=False),
        sa.Column("starts_on", sa.Date(), nullable=False),
        sa.Column("ends_on", sa.Date(), nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=True),
        sa.Column("booking", sa.Text(), nullable=True),
        sa.Column("booked_until", sa.Date(), nullable=True),
        sa.Column("cancelled_at", TIME, nullable=True),
        sa.CheckConstraint("starts_on <= ends_on", name=op.f("reservations_dates")),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name=op.f("reservations_subscriptions_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("reservations_pk")),
        sa.UniqueConstraint("booking", name=op.f("reservations_booking_key")),
        sa.UniqueConstraint("subscription_id", name=op.f("reservations_subscription_id_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("reservations_item_id"), "reservations", ["item", "id"], unique=False)
    op.create_table(
        "setup_pages",
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("replaces", sa.JSON(), nullable=False),
        sa.Column("opened_at", TIME, nullable=False),
        sa.Column("handle", sa.Text(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("token", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name=op.f("setup_pages_subscriptions_fk")
        ),
        sa.PrimaryKeyConstraint("reference", name=op.f("setup_pages_pk")),
    )
    op.create_index(op.f("setup_pages_customer_id"), "setup_pages", ["customer_id"], unique=False)
    op.create_table(
        "staff_sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["name"], ["staff.name"], name=op.f("staff_sessions_staff_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("staff_sessions_pk")),
    )
    op.create_table(
        "timeline",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("recorded_at", TIME, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("cycle", sa.Integer(), nullable=True),
        sa.Column("change", sa.Integer(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name=op.f("timeline_subscriptions_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("timeline_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "timeline_positions",
        "timeline",
        ["position"],
        unique=True,
        postgresql_where=sa.text("position IS NOT NULL"),
        sqlite_where=sa.text("position IS NOT NULL"),
    )
    op.create_index(
        op.f("timeline_subscription_id_id"), "timeline", ["subscription_id", "id"], unique=False
    )
    op.create_index(
        "timeline_unplaced",
        "timeline",
        ["id"],
        unique=False,
        postgresql_where=sa.text("position IS NULL"),
        sqlite_where=sa.text("position IS NULL"),
    )
    op.create_table(
        "attempts",
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("cycle", sa.Integer(), nullable=False),
        sa.Column("change", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("on_page", sa.Boolean(), nullable=False),
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("method", sa.JSON(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("decline_class", sa.Text(), nullable=True),
        sa.Column("decline", sa.JSON(), nullable=True),
        sa.Column("payment_id", sa.Text(), nullable=True),
        sa.Column("doubt", sa.Text(), nullable=True),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("reversal", sa.Text(), nullable=True),
        sa.Column("paid_at", TIME, nullable=True),
        sa.Column("check_at", TIME, nullable=True),
        sa.Column("give_up_at", TIME, nullable=True),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("opened_at", TIME, nullable=False),
        sa.Column("sends", sa.Integer(), server_default="0", nullable=False),
        sa.Column("first_sent_at", TIME, nullable=True),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("handle", sa.Text(), nullable=True),
        sa.Column("answer", sa.JSON(), nullable=True),
        sa.CheckConstraint("amount > 0", name=op.f("attempts_amount")),
        sa.ForeignKeyConstraint(
            ["subscription_id", "cycle", "change"],
            ["cycles.subscription_id", "cycles.number", "cycles.change"],
            name=op.f("attempts_cycles_fk"),
        ),
        sa.PrimaryKeyConstraint(
            "subscription_id", "cycle", "change", "number", name=op.f("attempts_pk")
        ),
        sa.UniqueConstraint("reference", name=op.f("attempts_reference_key")),
    )
    op.create_index(
        "attempts_by_handle",
        "attempts",
        ["handle"],
        unique=False,
        postgresql_where=sa.text("handle IS NOT NULL"),
        sqlite_where=sa.text("handle IS NOT NULL"),
    )
    op.create_index(
        "attempts_declined",
        "attempts",
        ["subscription_id", "cycle", "change", "number", "at"],
        unique=False,
        postgresql_where=sa.text("decline_class IS NOT NULL"),
        sqlite_where=sa.text("decline_class IS NOT NULL"),
    )
    op.create_index(
        "attempts_one_open",
        "attempts",
        ["subscription_id", "cycle", "change"],
        unique=True,
        postgresql_where=sa.text("outcome IN ('unknown', 'pending')"),
        sqlite_where=sa.text("outcome IN ('unknown', 'pending')"),
    )
    op.create_index(op.f("attempts_payment_id"), "attempts", ["payment_id"], unique=False)
    op.create_table(
        "orders",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("cycle", sa.Integer(), nullable=False),
        sa.Column("change", sa.Integer(), nullable=False),
        sa.Column("placed_at", TIME, nullable=False),
        sa.Column("period_start", TIME, nullable=False),
        sa.Column("period_end", TIME, nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("bill", sa.JSON(), nullable=False),
        sa.Column("at_checkout", sa.Boolean(), nullable=False),
        sa.Column("customer", sa.JSON(), nullable=False),
        sa.Column("billing_address", sa.JSON(), nullable=True),
        sa.Column("shipping_address", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["subscription_id", "cycle", "change"],
            ["cycles.subscription_id", "cycles.number", "cycles.change"],
            name=op.f("orders_cycles_fk"),
        ),
        sa.PrimaryKeyConstraint("number", name=op.f("orders_pk")),
        sa.UniqueConstraint(
            "subscription_id",
            "cycle",
            "change",
            name=op.f("orders_subscription_id_cycle_change_key"),
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "refunds",
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("cycle", sa.Integer(), nullable=False),
        sa.Column("change", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=True),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("gateway_id", sa.Text(), nullable=True),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("opened_at", TIME, nullable=False),
        sa.Column("sends", sa.Integer(), server_default="0", nullable=False),
        sa.Column("first_sent_at", TIME, nullable=True),
        sa.Column("account", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["subscription_id", "cycle", "change"],
            ["cycles.subscription_id", "cycles.number", "cycles.change"],
            name=op.f("refunds_cycles_fk"),
        ),
        sa.PrimaryKeyConstraint(
            "subscription_id", "cycle", "change", "number", name=op.f("refunds_pk")
        ),
        sa.UniqueConstraint("reference", name=op.f("refunds_reference_key")),
    )
    op.create_table(
        "shop_orders",
        sa.Column("order_number", SERIAL, nullable=False),
        sa.Column("shop_id", sa.Text(), nullable=True),
        sa.Column("shop_number", sa.Text(), nullable=True),
        sa.Column("agreed_state", sa.Text(), nullable=True),
        sa.Column("fingerprint", sa.Text(), nullable=True),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.Column("turn", sa.Integer(), server_default="0", nullable=False),
        sa.Column("held_until", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["order_number"], ["orders.number"], name=op.f("shop_orders_orders_fk")
        ),
        sa.PrimaryKeyConstraint("order_number", name=op.f("shop_orders_pk")),
    )
    op.create_index("shop_orders_by_number", "shop_orders", ["shop_number"], unique=False)
    op.create_index(
        "shop_orders_in_trouble",
        "shop_orders",
        ["order_number"],
        unique=False,
        postgresql_where=sa.text("trouble IS NOT NULL"),
        sqlite_where=sa.text("trouble IS NOT NULL"),
    )
    op.create_index(op.f("shop_orders_shop_id"), "shop_orders", ["shop_id"], unique=False)
