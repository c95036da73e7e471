"""A refund's send counter, which does for refunds what `sends` does for charges."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select, update

from duely import real_time
from duely.billing.answers import RefundStatus
from duely.billing.orders.cycle import Refund, Ticket
from duely.ledger.engine import Ledger
from duely.ledger.tables.subscriptions import refunds


@dataclass(frozen=True)
class RefundSending:
    """A refund, with how far it has got at the gateway."""

    subscription: str
    refund: Refund
    reference: str
    opened_at: datetime
    sends: int
    first_sent_at: datetime | None
    account: str | None


async def of_payment(ledger: Ledger, subscription: str, ticket: Ticket) -> list[RefundSending]:
    query = select(refunds).filter_by(subscription_id=subscription, **dict(ticket))
    async with ledger.reading() as connection:
        rows = await connection.execute(query.order_by(refunds.c.number))
    return [
        RefundSending(
            subscription=subscription,
            refund=Refund.model_validate(row._asdict()),
            reference=row.reference,
            opened_at=row.opened_at,
            sends=row.sends,
            first_sent_at=row.first_sent_at,
            account=row.account,
        )
        for row in rows
    ]


async def count_send(ledger: Ledger, sending: RefundSending, account: str) -> bool:
    """Commits a send before it is made. False if it was since answered, or sent by another."""
    since = sending.first_sent_at if sending.sends else real_time.now()
    counted = (
        update(refunds)
        .filter_by(reference=sending.reference, sends=sending.sends, status=RefundStatus.PENDING)
        .values(sends=sending.sends + 1, first_sent_at=since, account=account)
    )
    async with ledger.statement() as connection:
        return bool((await connection.execute(counted)).rowcount)


async def uncount_send(ledger: Ledger, sending: RefundSending) -> None:
    """For a send that certainly did nothing."""
    this = update(refunds).filter_by(reference=sending.reference)
    async with ledger.statement() as connection:
        await connection.execute(this.values(sends=refunds.c.sends - 1))


async def count_unsent_as_sent(ledger: Ledger) -> None:
    unsent = (refunds.c.status == RefundStatus.PENDING) & (refunds.c.sends == 0)
    async with ledger.statement() as connection:
        await connection.execute(update(refunds).where(unsent).values(sends=1))
