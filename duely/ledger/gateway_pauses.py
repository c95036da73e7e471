"""A paused gateway is sent no new charge, but for signups, pages and one subscription's probe."""

from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from duely import real_time
from duely.billing.values import Value
from duely.ledger.engine import insert_new
from duely.ledger.tables.gateway_pauses import gateway_pauses
from duely.ledger.tables.subscriptions import attempts

_STANDS = gateway_pauses.c.lifted_at.is_(None)
HOLDS_THE_ATTEMPT = (
    select(gateway_pauses.c.gateway)
    .where(
        _STANDS,
        gateway_pauses.c.gateway == attempts.c.gateway,
        gateway_pauses.c.probe.is_distinct_from(attempts.c.subscription_id),
        # A buyer is waiting for a signup or a page, and a resend must not outlive its key.
        attempts.c.trigger != "signup",
        ~attempts.c.on_page,
        attempts.c.sends == 0,
    )
    .correlate(attempts)
    .exists()
)


class Pause(Value):
    gateway: str
    code: str
    failing_since: datetime
    at: datetime
    probe: str | None = None
    """The subscription that may be charged."""
    probed_at: datetime
    lifted_at: datetime | None = None


async def latest(connection: AsyncConnection, gateway: str) -> Pause | None:
    row = (await connection.execute(select(gateway_pauses).filter_by(gateway=gateway))).first()
    return Pause(**row._asdict()) if row else None


async def standing(connection: AsyncConnection) -> list[Pause]:
    query = select(gateway_pauses).where(_STANDS).order_by(gateway_pauses.c.gateway)
    return [Pause(**row._asdict()) for row in await connection.execute(query)]


async def begin(connection: AsyncConnection, gateway: str, code: str, since: datetime) -> bool:
    """It takes the place of a pause for another code. False if it is paused for this one."""
    now = real_time.now()
    pause = Pause(gateway=gateway, code=code, failing_since=since, at=now, probed_at=now)
    is_outdated = ~_STANDS | (gateway_pauses.c.code != code)
    await connection.execute(delete(gateway_pauses).filter_by(gateway=gateway).where(is_outdated))
    inserted = await connection.execute(insert_new(connection, gateway_pauses), dict(pause))
    return bool(inserted.rowcount)


async def probe_with(connection: AsyncConnection, pause: Pause, subscription: str) -> bool:
    """False if another sweeper has moved on since `pause` was read."""
    as_read = update(gateway_pauses).filter_by(gateway=pause.gateway, probed_at=pause.probed_at)
    moved = as_read.values(probe=subscription, probed_at=real_time.now())
    return bool((await connection.execute(moved)).rowcount)


async def lift(connection: AsyncConnection, pause: Pause) -> bool:
    """False if it has ended since it was read."""
    this = update(gateway_pauses).filter_by(gateway=pause.gateway, at=pause.at).where(_STANDS)
    return bool((await connection.execute(this.values(lifted_at=real_time.now()))).rowcount)
