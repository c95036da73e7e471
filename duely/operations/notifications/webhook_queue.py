"""Looking at what each webhook endpoint is owed, and sending events to it again."""

from datetime import UTC, datetime
from typing import Self

from pydantic import model_validator
from sqlalchemy import ColumnElement, func, select, update

from duely.billing.errors import InvalidInput, NotFound
from duely.billing.values import Id, Moment, Value
from duely.ledger import outbox, timeline
from duely.ledger.tables import timeline as tables
from duely.operations.notifications.webhooks import channel_of, webhook
from duely.operations.services import Services
from duely.settings.webhooks import Endpoint

MAX_REPLAYED = 20_000


class EndpointView(Value):
    name: str
    host: str | None
    undelivered: int
    oldest_at: datetime | None
    last_error: str | None


class Queued(Value):
    queued: int


class Replay(Value):
    """The events that meet all that is given. Times are real ones, whatever a test clock says."""

    event: Id | None = None
    subscription: Id | None = None
    since: Moment | None = None
    until: Moment | None = None

    @model_validator(mode="after")
    def _not_everything(self) -> Self:
        if not (self.event or self.subscription or self.since):
            raise ValueError("give event, subscription or since")
        return self


async def list_endpoints(services: Services) -> list[EndpointView]:
    """Only the host is shown, because the rest of an address can hold a password."""
    row, views = tables.outbox.c, []
    async with services.ledger.reading() as connection:
        for name, endpoint in services.settings.webhooks.endpoints.items():
            owed = select(func.count(), func.min(row.created_at)).where(_undelivered(name))
            count, oldest_at = (await connection.execute(owed)).one()
            errors = select(row.last_error).where(_undelivered(name), row.last_error.is_not(None))
            views.append(
                EndpointView(
                    name=name,
                    host=endpoint.url.host,
                    undelivered=count,
                    oldest_at=oldest_at,
                    last_error=await connection.scalar(errors.order_by(row.id.desc()).limit(1)),
                )
            )
    return views


async def retry(services: Services, name: str) -> Queued:
    """Everything undelivered goes out now, with all its tries ahead of it."""
    _endpoint(services, name)
    afresh = update(tables.outbox).values(available_at=datetime.now(UTC), tries=0)
    async with services.ledger.transaction() as connection:
        retried = await connection.execute(afresh.where(_undelivered(name)))
        await timeline.clear_alert(connection, channel_of(name))
    services.outbox_filled.set()
    return Queued(queued=retried.rowcount)


async def replay(services: Services, name: str, which: Replay) -> Queued:
    entry = tables.timeline.c
    query = select(entry.subscription_id, entry.uid).where(
        entry.kind.in_(_endpoint(services, name).events)
    )
    if which.event:
        query = query.where(entry.uid == which.event)
    if which.subscription:
        query = query.where(entry.subscription_id == which.subscription)
    if which.since:
        query = query.where(entry.recorded_at >= which.since)
    if which.until:
        query = query.where(entry.recorded_at < which.until)
    async with services.ledger.reading() as connection:
        found = (await connection.execute(query.order_by(entry.id).limit(MAX_REPLAYED + 1))).all()
    if which.event and not found:
        raise NotFound(f"There is no event {which.event} for the endpoint {name}")
    if len(found) > MAX_REPLAYED:
        raise InvalidInput(f"That is over {MAX_REPLAYED} events. Narrow it with since and until.")
    async with services.ledger.transaction() as connection:
        await outbox.add(connection, [webhook(name, *each) for each in found])
    services.outbox_filled.set()
    return Queued(queued=len(found))


def _endpoint(services: Services, name: str) -> Endpoint:
    if endpoint := services.settings.webhooks.endpoints.get(name):
        return endpoint
    raise NotFound(f"There is no webhook endpoint {name} in the settings")


def _undelivered(name: str) -> ColumnElement[bool]:
    return (tables.outbox.c.channel == channel_of(name)) & tables.outbox.c.delivered_at.is_(None)
