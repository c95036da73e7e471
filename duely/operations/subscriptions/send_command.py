"""Sending a command from a process that has the ledger: the command line or the web."""

from collections.abc import Callable
from uuid import uuid4

from duely.billing import commands
from duely.billing.errors import Refused
from duely.billing.events import Event
from duely.client import Result
from duely.ledger import inbox, timeline
from duely.operations.services import Services
from duely.operations.subscriptions.apply_event import KEY_REUSED, command_digest, command_event_id
from duely.operations.subscriptions.show import require_subscription


async def send_command(
    services: Services,
    id: str,
    command: commands.Command,
    on_progress: Callable[[Result], None] | None = None,
) -> Result:
    if not isinstance(command, commands.SignUp):
        await require_subscription(services, id)
    client = await services.client()
    if isinstance(command, commands.Update):
        # Names and addresses go through the inbox, to stay out of Temporal's history.
        key = command.id or uuid4().hex
        event_id = command_event_id(key)
        async with services.ledger.reading() as connection:
            stored = await timeline.stored_receipt(connection, id, event_id)
        if stored and stored[0] != command_digest(command):
            raise Refused(KEY_REUSED.code, KEY_REUSED.message)
        await post_event(services, id, event_id, command, command.actor or "update")
        command = commands.Sync(id=key)
    return await client.send(id, command, on_progress)


async def post_event(services: Services, id: str, event_id: str, event: Event, actor: str) -> None:
    """Commits an event for the subscription's workflow to apply, whether or not Temporal is up."""
    async with services.ledger.transaction() as connection:
        await inbox.post(connection, id, inbox.Posted(event_id, event, actor))
    services.outbox_filled.set()
