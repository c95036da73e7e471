"""The watch on old systems, which begins for every running subscription that came from one."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    watches = op.create_table(
        "watches",
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("old_id", sa.Text(), nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("seen", sa.JSON(none_as_null=True)),
        sa.Column("revision", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("ended_at", TIME),
        sa.PrimaryKeyConstraint("subscription_id", name="watches_pk"),
        sa.ForeignKeyConstraint(
            ["subscription_id"], ["subscriptions.id"], name="watches_subscriptions_fk"
        ),
    )
    op.create_index("watches_system_old_id", "watches", ["system", "old_id"])
    op.create_table(
        "old_system_polls",
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("read_up_to", TIME, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("is_switched_off", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.PrimaryKeyConstraint("system", name="old_system_polls_pk"),
    )
    for system in ("woocommerce", "stripe"):
        columns = ["subscription_id", "system", "old_id", "since"]
        op.execute(sa.insert(watches).from_select(columns, _activated(system)))


def _activated(system: str) -> sa.Select:  # type: ignore[type-arg, unused-ignore]
    names = ("subscription_id", "recorded_at", "text")
    timeline = sa.table("timeline", *map(sa.column, names)).c
    subscriptions = sa.table("subscriptions", sa.column("id"), sa.column("status")).c
    opening = f"Activated: Duely takes over from {system}/"
    old_id = sa.func.substr(sa.func.min(timeline.text), len(opening) + 1)
    running = sa.select(subscriptions.id).where(
        subscriptions.status.not_in(["cancelled", "expired"])
    )
    return (
        sa.select(
            timeline.subscription_id, sa.literal(system), old_id, sa.func.min(timeline.recorded_at)
        )
        .where(timeline.text.like(f"{opening}%"), timeline.subscription_id.in_(running))
        .group_by(timeline.subscription_id)
    )
