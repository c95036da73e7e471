"""Which orders each poll asks the shop after, and what it costs the ledger to choose them."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import insert
from sqlalchemy.ext.asyncio import create_async_engine

from duely.ledger import schema, shop_orders
from duely.ledger.tables.shops import shop_orders as links
from duely.ledger.tables.shops import shop_polls
from duely.ledger.tables.subscriptions import orders

NOW = datetime(2027, 1, 1, tzinfo=UTC)
LONG_AGO = NOW - timedelta(days=400)
UNSETTLED = {2: {"agreed_state": "awaiting_payment"}, 4: {"trouble": "It differs"}}


def order(number, placed_at):
    row = {"number": number, "subscription_id": "sub_1", "cycle": number, "change": 0}
    row |= dict.fromkeys(("placed_at", "period_start", "period_end"), placed_at)
    return row | {"currency": "EUR", "total": 1, "bill": {}, "at_checkout": False, "customer": {}}


def link(number):
    row = {"order_number": number, "shop_id": str(number), "agreed_state": "paid", "trouble": None}
    return row | UNSETTLED.get(number, {})


async def a_round(size):
    """The IDs of each poll, and the steps that SQLite took. The last three orders are recent."""
    engine, numbers = create_async_engine("sqlite+aiosqlite://"), range(1, size + 1)
    async with engine.begin() as connection:
        await connection.run_sync(schema.whole_schema().create_all)
        book = [order(number, NOW if number > size - 3 else LONG_AGO) for number in numbers]
        await connection.execute(insert(orders), book)
        await connection.execute(insert(links), list(map(link, numbers)))
        await connection.execute(insert(shop_polls).values(id=1, read_up_to=NOW, started_at=NOW))
        sqlite, steps, polls = (await connection.get_raw_connection()).driver_connection, [], []
        await sqlite.set_progress_handler(lambda: steps.append(1), 10)
        for _ in range(4):
            ids, down_to = await shop_orders.next_to_call(connection, NOW, 2)
            await shop_orders.finish_poll(connection, NOW, down_to)
            polls.append(set(map(int, ids)))
    await engine.dispose()
    return polls, len(steps)


async def test_recent_and_unsettled_orders_take_turns():
    polls, _ = await a_round(20)
    assert polls == [{20, 19}, {18, 4}, {2}, {20, 19}]


async def test_old_orders_that_are_settled_cost_nothing():
    (_, of_few), (_, of_many) = await a_round(20), await a_round(1000)
    assert of_many < 2 * of_few
