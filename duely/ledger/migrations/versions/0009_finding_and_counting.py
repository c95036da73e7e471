"""What staff search and filter by, and a record of each cycle that went into dunning."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import context, op
from pydantic import BaseModel, ValidationError

from duely.ledger.folding import folded

revision = "0009"
down_revision = "0008"

BATCH = 500
_OF_THE_CYCLE = "subscription_id = c.subscription_id AND cycle = c.number AND change = c.change"

_NAME_GATEWAYS = f"""
    UPDATE cycles AS c SET gateway = coalesce(
        (SELECT gateway FROM attempts WHERE {_OF_THE_CYCLE}
         AND outcome = 'paid' AND reversal IS NULL ORDER BY number DESC LIMIT 1),
        CASE WHEN status = 'manual' OR 0 <> (
            SELECT sum(amount) FROM journal WHERE {_OF_THE_CYCLE}
            AND account = 'outside' AND refund IS NULL
        ) THEN 'manual' END,
        (SELECT gateway FROM attempts WHERE {_OF_THE_CYCLE} ORDER BY number DESC LIMIT 1),
        CASE WHEN ordered AND total > 0 THEN 'manual' END)
    WHERE subscription_id BETWEEN :first AND :last
"""

# A payment that bounced or was pending had its order. Any other began dunning only if it was due,
# and not tried on a page. A declined signup did so only in releases that made it past due.
_OPEN_CASES = f"""
    INSERT INTO dunning_cases (subscription_id, cycle, at, decline_class, attempt)
    SELECT subscription_id, cycle, at, decline_class, number FROM (
        SELECT a.*, row_number() OVER (
            PARTITION BY a.subscription_id, a.cycle ORDER BY a.number) AS place
        FROM attempts a JOIN cycles c
            ON (c.subscription_id, c.number, c.change) = (a.subscription_id, a.cycle, a.change)
        WHERE a.subscription_id BETWEEN :first AND :last
            AND a.change = 0 AND a.decline_class IS NOT NULL
            AND (a.reversal = 'bounced' OR NOT a.on_page AND (
                a.give_up_at IS NOT NULL OR a.at >= c.due_at AND (
                    NOT EXISTS (
                        SELECT 1 FROM attempts WHERE {_OF_THE_CYCLE} AND "trigger" = 'signup')
                    OR EXISTS (
                        SELECT 1 FROM timeline t WHERE t.subscription_id = c.subscription_id
                        AND t.kind = 'subscription.past_due' AND t.at < c.period_end))))
    ) declines WHERE place = 1
"""


class _Method(BaseModel):
    customer: str | None = None
    mandate: str | None = None


class _State(BaseModel):
    timezone: str = "UTC"
    method: _Method = _Method()


def upgrade() -> None:
    # A process of the release before now fails to write, where it would have left this stale.
    op.alter_column("subscriptions", "email", new_column_name="search_text")
    op.add_column(
        "subscriptions", sa.Column("timezone", sa.Text(), nullable=False, server_default="UTC")
    )
    ids = {"subscriptions": ("gateway_customer", "mandate"), "attempts": ("charge_id", "intent_id")}
    for table, columns in ids.items():
        for column in columns:
            op.add_column(table, sa.Column(column, sa.Text()))
            _index_where_given(f"{table}_by_{column}", table, column, column)
    _index_where_given("attempts_disputed", "attempts", "subscription_id", "dispute")
    op.drop_index("attempts_declined", "attempts")
    op.add_column("cycles", sa.Column("gateway", sa.Text()))
    op.create_table(
        "dunning_cases",
        sa.Column("subscription_id", sa.Text(), nullable=False),
        sa.Column("cycle", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("decline_class", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("subscription_id", "cycle", name="dunning_cases_pk"),
    )
    _fill()
    # The end of a pause is announced now, so the sweeper has to work out when.
    op.execute("UPDATE subscriptions SET remind_at = created_at WHERE status = 'paused'")
    op.drop_column("subscriptions", "name")
    op.create_index("cycles_by_gateway", "cycles", ["gateway", "due_at"])


def _index_where_given(name: str, table: str, column: str, given: str) -> None:
    where = sa.text(f"{given} IS NOT NULL")
    op.create_index(name, table, [column], postgresql_where=where, sqlite_where=where)


def _fill() -> None:
    connection = op.get_bind()
    names = ("id", "state", "name", "search_text", "timezone", "gateway_customer", "mandate")
    subscriptions = sa.table("subscriptions", *map(sa.column, names))
    id = subscriptions.c.id
    total = connection.scalar(sa.select(sa.func.count(id)))
    state = sa.cast(subscriptions.c.state, sa.Text)
    page = sa.select(id, *subscriptions.c["search_text", "name"], state).order_by(id).limit(BATCH)
    done, after = 0, ""
    while rows := connection.execute(page.where(id > after)).all():
        copies = [_copies(row) for row in rows]
        connection.execute(subscriptions.update().where(id == sa.bindparam("key")), copies)
        for statement in (_NAME_GATEWAYS, _OPEN_CASES):
            connection.execute(sa.text(statement), {"first": rows[0].id, "last": rows[-1].id})
        done, after = done + len(rows), rows[-1].id
        if progress := context.config.attributes.get("progress"):
            progress(f"Preparing search: {done:,} of {total:,} subscriptions")


def _copies(row: Sequence[Any]) -> dict[str, Any]:
    """One whose state does not load holds up no other, and staff can still find it."""
    id, email, name, stored = row
    try:
        state = _State.model_validate_json(stored)
    except ValidationError:
        state = _State()
    return {
        "key": id,
        "search_text": folded(id, email, name),
        "timezone": state.timezone,
        "gateway_customer": state.method.customer,
        "mandate": state.method.mandate,
    }
