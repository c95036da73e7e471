"""Each total that is stored for speed is tampered with in turn, on a subscription of its own."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import insert, select, update

from duely.ledger.tables.journal import journal
from duely.ledger.tables.subscriptions import attempts, cycles, refunds, subscriptions
from tests.support.cli import run_cli
from tests.support.stack import open_stack

LATER = datetime(2030, 1, 1, tzinfo=UTC)


def in_state(**changes):
    async def tamper(connection, id):
        state = await connection.scalar(select(subscriptions.c.state).filter_by(id=id))
        await connection.execute(
            update(subscriptions).filter_by(id=id).values(state=state | changes)
        )

    return tamper


def in_column(table, **changes):
    async def tamper(connection, id):
        whose = table.c.id if table is subscriptions else table.c.subscription_id
        await connection.execute(update(table).where(whose == id).values(changes))

    return tamper


async def add_a_lone_posting(connection, id):
    rows = await connection.execute(select(journal).filter_by(subscription_id=id, entry=1))
    await connection.execute(insert(journal), rows.first()._asdict() | {"position": 99})


async def reprice_a_line(connection, id):
    first = {"subscription_id": id, "number": 1, "change": 0}
    bill = await connection.scalar(select(cycles.c.bill).filter_by(**first))
    bill["lines"][0]["subtotal"] = 2500
    await connection.execute(update(cycles).filter_by(**first).values(bill=bill))


TAMPERINGS = {
    "balance": (in_state(lots=[]), "stored as the balance"),
    "paid_through": (in_state(paid_through=LATER.isoformat()), "stored as paid_through"),
    "covered_through": (in_state(covered_through=LATER.isoformat()), "stored as covered_through"),
    "periods_billed": (in_state(periods_billed=0), "stored as periods_billed"),
    "entries": (in_state(entries=1), "stored as entries"),
    "listed_date": (in_column(subscriptions, paid_through=LATER), "paid_through column"),
    "total": (in_column(cycles, total=1), "total column of cycle 1"),
    "is_live": (in_column(cycles, is_live=True), "is_live column of cycle 1"),
    "is_paid_through": (in_column(cycles, is_paid_through=False), "is_paid_through column"),
    "refund_count": (in_column(cycles, refund_count=0), "other refunds than its books"),
    "payment": (in_column(attempts, amount=1999), "other payments than its books"),
    "refund": (in_column(refunds, amount=1), "other refunds than its books"),
    "line": (reprice_a_line, "not booked for the sum of its lines"),
    "posting": (add_a_lone_posting, "Entry 1 does not balance"),
}


async def with_a_refund_and_a_balance(stack, id):
    story = await stack.subscribe(id=id)
    await story.refund(1, "1.00")
    await story.shown_when(lambda view: view.cycles[0].refunds[0].status == "succeeded")
    await story.change({"lines": [{"name": "Light", "unit_price": "5.00"}], "when": "now"})


@pytest.fixture(scope="module")
async def verdict(temporal, tmp_path_factory):
    async with open_stack(temporal, tmp_path_factory.mktemp("verify"), with_worker=False) as stack:
        async with stack.worker():
            for id in (*TAMPERINGS, "sound"):
                await with_a_refund_and_a_balance(stack, id)
        async with stack.services.ledger.transaction() as connection:
            for id, (tamper, _) in TAMPERINGS.items():
                await tamper(connection, id)
        return await run_cli(stack, "verify", "--json")


def about(verdict, id):
    found = verdict.json["differences"]
    return [
        each["message"] for each in found if (each["subscription"], each["kind"]) == (id, "books")
    ]


@pytest.mark.parametrize("id", TAMPERINGS)
def test_a_tampered_total_is_named(verdict, id):
    assert TAMPERINGS[id][1] in " ".join(about(verdict, id))


def test_it_exits_1_and_says_nothing_of_the_sound_subscription(verdict):
    assert (verdict.status, about(verdict, "sound")) == (1, [])
