"""Staff, who look in the gateway's dashboard when Duely cannot learn how an attempt ended."""

from dataclasses import dataclass

from bench.faults.arena import Arena, patiently
from bench.faults.plan import Script
from duely.billing.answers import Outcome
from duely.ledger import sends
from duely.ledger.sends import Sending
from duely.operations.subscriptions.show import require_subscription

PATIENCE_SECONDS = 40
"""In place of the hour after which Duely raises its alert."""
LONG_PATIENCE_SECONDS = 200
"""Where the gateway could tell. It outlasts every lease that a killed worker can hold."""

_CAN_CALL_OFF = {"stripe", "http"}
_HAS_KEYS = {"adyen", "mollie", "paypal"}
_HAS_NO_READ_CALL = {"adyen"}


@dataclass(frozen=True)
class Case:
    subscription: str
    gateway: str
    cycle: int
    attempt: int
    gateway_could_tell: bool


def could_tell(gateway: str, *, money_moved: bool, can_resend: bool) -> bool:
    """From what the gateways offer, and not from what Duely's adapters say of them."""
    return (
        gateway in _CAN_CALL_OFF
        or (gateway in _HAS_KEYS and can_resend)
        or (gateway not in _HAS_NO_READ_CALL and money_moved)
    )


async def settle_if_stuck(
    arena: Arena, script: Script, cycle: int, waited: float, *, key_is_spent: bool
) -> Case | None:
    async def look() -> tuple[Case, str | None] | None:
        sending = await patiently(lambda: _unanswered(arena, script.id, cycle))
        if sending is None:
            return None
        charges = await arena.ask_sandbox("/_charges", subscription=script.id, ids="true")
        paid = [c["id"] for c in charges if (c["cycle"], c["outcome"]) == (cycle, "paid")]
        can_resend = not key_is_spent and sending.attempt.outcome is Outcome.UNKNOWN
        tells = sending.attempt.on_page or could_tell(
            script.gateway, money_moved=bool(paid), can_resend=can_resend
        )
        if tells and waited < LONG_PATIENCE_SECONDS:
            return None
        case = Case(script.id, script.gateway, cycle, sending.attempt.number, tells)
        return case, paid[0] if paid else None

    if not (first := await look()):
        return None
    # A frozen worker may yet send, which after an hour it would not.
    async with arena.upheaval:
        if await look() != first:
            return None
    case, payment_id = first
    await arena.signal(
        script.id,
        "settle",
        id=f"settle/{cycle}/{case.attempt}",
        cycle=cycle,
        attempt=case.attempt,
        outcome="paid" if payment_id else "not_sent",
        payment_id=payment_id,
    )
    return case


async def _unanswered(arena: Arena, id: str, number: int) -> Sending | None:
    """An attempt that was never sent, or whose answer is stored, is Duely's alone to finish."""
    cycle = (await require_subscription(arena.services, id, number)).cycle(number)
    if not (cycle and (attempt := cycle.open_attempt)):
        return None
    sending = await sends.by_ticket(arena.services.ledger, id, cycle.ticket(attempt))
    if sending and sending.sends and (attempt.outcome is Outcome.PENDING or not sending.answer):
        return sending
    return None
