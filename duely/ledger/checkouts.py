"""Payments that a shop's checkout took, and the subscriptions that share each."""

from sqlalchemy import insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from duely.billing.orders.cycle import Attempt, Refund
from duely.billing.payments.sharing import Part
from duely.ledger.engine import take_turns
from duely.ledger.tables.shops import shop_orders
from duely.ledger.tables.subscriptions import attempts, refunds


async def parts_of(connection: AsyncConnection, payment: Attempt) -> dict[str, Part]:
    """By subscription."""
    query = select(attempts).filter_by(
        gateway=payment.method.gateway, payment_id=payment.payment_id
    )
    parts = {}
    for row in await connection.execute(query.order_by(attempts.c.subscription_id)):
        its_own = select(refunds).filter_by(
            subscription_id=row.subscription_id,
            cycle=row.cycle,
            change=row.change,
            attempt=row.number,
        )
        made = {
            each.reference: Refund.model_validate(each._asdict())
            for each in await connection.execute(its_own)
        }
        parts[row.subscription_id] = Part(Attempt.model_validate(row._asdict()), row.currency, made)
    return parts


async def lock_parts(connection: AsyncConnection, payment: Attempt) -> dict[str, Part]:
    """Nobody adds a part, or records a share of a refund, until the commit."""
    await take_turns(connection, f"checkout/{payment.method.gateway}/{payment.payment_id}")
    return await parts_of(connection, payment)


async def name_order(connection: AsyncConnection, order: int, shop_number: str) -> None:
    """The link has no `shop_id`, since Duely neither writes nor follows checkout's own order."""
    await connection.execute(
        insert(shop_orders).values(order_number=order, shop_number=shop_number)
    )
