"""Finding subscriptions by whatever staff have to hand."""

from sqlalchemy import func, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.ledger.tables.shops import shop_orders
from duely.ledger.tables.subscriptions import attempts, orders, refunds, subscriptions

MOST = 1000
"""For each way of matching."""


async def matching(connection: AsyncConnection, words: str) -> set[str]:
    """A reference names its subscription. Anything else is part of an ID, name or e-mail."""
    number = words.removeprefix("#")
    in_shop = (shop_orders.c.shop_id == number) | (shop_orders.c.shop_number == number)
    references = [
        select(subscriptions.c.id).where(subscriptions.c.token == words),
        select(refunds.c.subscription_id).where(refunds.c.gateway_id == words),
        select(orders.c.subscription_id).join(shop_orders).where(in_shop),
        *(
            select(attempts.c.subscription_id).where(attempts.c[name] == words)
            for name in ("payment_id", "reference", "handle")
        ),
    ]
    if number.isascii() and number.isdigit() and len(number) < 19:
        references.append(select(orders.c.subscription_id).where(orders.c.number == int(number)))
    referred = set(await connection.scalars(union_all(*references).limit(MOST)))

    row = subscriptions.c
    named = select(row.id).where((row.id == words) | (row.customer_id == words))
    found = referred | set(await connection.scalars(named.limit(MOST)))
    if not referred:
        haystack = row.id + " " + row.email + " " + func.coalesce(row.name, "")
        holds = [haystack.icontains(word, autoescape=True) for word in words.split()]
        found.update(await connection.scalars(select(row.id).where(*holds).limit(MOST)))
    return found
