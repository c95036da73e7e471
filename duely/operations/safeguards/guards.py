"""Noticing that this ledger is not the one, or not the latest, that has been charging."""

from datetime import UTC, datetime

import structlog
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.service import RPCError

from duely.billing.effects import AlertKind, RaiseAlert
from duely.billing.errors import Unavailable
from duely.ledger import brake, installation
from duely.ledger.engine import AsyncConnection
from duely.operations.outbox.announce import announce
from duely.operations.services import Services

_RESTORED = (
    "The ledger is older than what a workflow has seen, as after a restore. Run `duely repair`."
)
_FOREIGN = (
    "This ledger was billed through another Temporal namespace. If that installation is gone and "
    "this is no copy of a running one, run `duely repair --adopt`."
)

log = structlog.get_logger()


class LedgerBehind(Exception):
    """A workflow has seen a later revision than the ledger holds."""


async def stop_charging(
    services: Services, connection: AsyncConnection, cause: brake.Cause, message: str, actor: str
) -> None:
    if await brake.pull(connection, cause, message, actor):
        log.error("charging is stopped", cause=cause, why=message)
        kind = AlertKind.CHARGING_STOPPED
        text = f"Charging is stopped. {message}"
        alert = RaiseAlert(datetime.now(UTC), f"{kind}/{cause}", kind, text)
        await announce(services, connection, None, [alert], actor)


async def stop_for_restore(services: Services) -> Unavailable:
    """The workflow then waits, as through an outage, until `duely repair` starts it anew."""
    async with services.ledger.transaction() as connection:
        await stop_charging(services, connection, "restored", _RESTORED, "duely")
    return Unavailable(_RESTORED)


async def namespace_id(services: Services) -> str:
    temporal = (await services.client()).temporal
    try:
        request = DescribeNamespaceRequest(namespace=temporal.namespace)
        return (await temporal.workflow_service.describe_namespace(request)).namespace_info.id
    except RPCError as error:
        raise Unavailable(f"Temporal cannot serve {temporal.namespace}: {error.message}") from None


async def require_own_namespace(services: Services) -> None:
    """The first namespace to serve a ledger is its own. Under any other, nothing goes out."""
    current = await namespace_id(services)
    async with services.ledger.reading() as connection:
        if await installation.namespace(connection) == current:
            return
    async with services.ledger.transaction() as connection:
        if not await installation.claim_namespace(connection, current):
            await stop_charging(services, connection, "foreign", _FOREIGN, "duely")
