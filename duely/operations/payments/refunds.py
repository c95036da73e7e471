"""Asking for a refund, and waiting for what becomes of it."""

import asyncio

from duely.billing import reversals
from duely.billing.answers import RefundStatus
from duely.billing.commands import RefundPayment
from duely.billing.cycle import Refund, Ticket
from duely.client import Result
from duely.operations.apply_event import command_digest, digest_of
from duely.operations.payments.send_refund import REFUNDS
from duely.operations.send_command import send_command
from duely.operations.services import Services
from duely.operations.show import require_subscription

CHANNELS = [REFUNDS]


async def request_refund(services: Services, id: str, command: RefundPayment) -> Result:
    """Without a key, a second refund cannot be told from a double click, so it is refused."""
    if command.id is None:
        subscription = await require_subscription(services, id, command.cycle)
        cycle = subscription.known_cycle(_ticket(command))
        reversals.refuse_repeat(cycle, command)
        # Two that race see the same cycle, so they arrive at one key.
        seen = (len(cycle.refunds), [*reversals.refundable(cycle).items()], subscription.dormant)
        key = f"refund/{command_digest(command)}/{digest_of(seen)}"
        command = command.model_copy(update={"id": key})
    return await send_command(services, id, command)


async def await_refund(
    services: Services, id: str, command: RefundPayment, seconds: float
) -> Refund:
    """The refund that `command` asked for, once it has ended or the time is up."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        subscription = await require_subscription(services, id, command.cycle)
        refund = reversals.refunds_like(subscription.known_cycle(_ticket(command)), command)[-1]
        is_late = asyncio.get_running_loop().time() >= deadline
        if is_late or refund.status is not RefundStatus.PENDING:
            return refund
        await asyncio.sleep(0.1)


def _ticket(command: RefundPayment) -> Ticket:
    return Ticket(cycle=command.cycle, change=command.change)
