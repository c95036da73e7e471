"""Compares the ledger with the gateways. Nothing here moves money."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from datetime import datetime

from duely import real_time
from duely.billing.answers import Outcome, Paid, Pending, Unknown, supersedes
from duely.billing.errors import SetAside
from duely.billing.events import Answered, PaymentFound
from duely.billing.money import Money
from duely.billing.orders.cycle import COVERED, Ticket
from duely.billing.subscriptions.subscription import Subscription
from duely.gateways.protocol import Charge, Gateway, TryLater
from duely.ledger import sends
from duely.operations.audit.differences import Difference, Fix
from duely.operations.audit.tally import Tally
from duely.operations.batches import Progress
from duely.operations.payments.charge import charge_of
from duely.operations.payments.earlier_payments import find_earlier_payment
from duely.operations.services import Services
from duely.operations.subscriptions.show import require_subscription

SHARE_OF_PACE = 0.5
"""Renewals go on meanwhile, under the same rate limit."""
CYCLES_WITHOUT_PAYMENT = 2
"""Past the cycles that are due, a search for early renewals ends after this many misses."""


class Auditor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._next_turn: dict[str, float] = {}
        self.checked = 0
        self.unchecked: Counter[str] = Counter()
        """Attempts by gateway, where the gateway has no way to tell."""

    async def compare_attempts(self, since: datetime, progress: Progress) -> list[Difference]:
        ledger, found = self._services.ledger, []

        async def compare(sending: sends.Sending) -> None:
            if difference := await self._compare(sending):
                # The news may have been booked while the gateway was asked.
                again = await sends.by_ticket(ledger, sending.subscription, sending.ticket)
                if again and again.attempt.outcome == sending.attempt.outcome:
                    found.append(difference)

        tally = Tally(progress, "Asking the gateways about attempts")
        await tally.for_each_in(sends.answered_since(ledger, since), compare)
        return found

    async def look_for_payments(self, ids: Collection[str], progress: Progress) -> list[Difference]:
        found = []

        async def look(id: str) -> None:
            with suppress(SetAside):
                subscription = await require_subscription(self._services, id)
                found.extend([each async for each in self.unrecorded_payments(subscription)])

        await Tally(progress, "Looking for payments that the ledger lacks").for_each(ids, look)
        return found

    async def _compare(self, sending: sends.Sending) -> Difference | None:
        name, booked = sending.attempt.method.gateway, sending.attempt.outcome
        gateway = self._searchable(name)
        if gateway is None or (sending.attempt.checkout_total and not gateway.looks_up_by_id):
            self.unchecked[name] += 1
            return None
        await self._take_turn(name)
        try:
            answer = await gateway.look_up(charge_of(sending))
        except TryLater as error:
            answer = Unknown(reason=str(error))
        has_money = booked in (Outcome.PAID, Outcome.PENDING)
        if isinstance(answer, Unknown) and (answer.search == "impossible" or not has_money):
            self.unchecked[name] += 1
            return None
        self.checked += 1
        is_newer = supersedes(answer.outcome, booked)
        which = f"Attempt {sending.attempt.number} of {sending.ticket.label}"
        if not is_newer and isinstance(answer, Paid) and answer.amount not in (None, sending.whole):
            message = f"{which} is {sending.whole} in the ledger, and {name} says {answer.amount}"
            return Difference(kind="amount", subscription=sending.subscription, message=message)
        if not is_newer and (not has_money or answer.outcome in (booked, Outcome.PENDING)):
            return None
        said = (
            f"does not confirm it ({answer.reason})"
            if isinstance(answer, Unknown)
            else f"says {answer.outcome}"
        )
        return Difference(
            kind="outcome",
            subscription=sending.subscription,
            message=f"{which} is {booked} in the ledger, and {name} {said}",
            fix=Fix.RECORD if is_newer else None,
            event=None
            if isinstance(answer, Unknown)
            else Answered(ticket=sending.ticket, answer=answer),
        )

    async def unrecorded_payments(self, subscription: Subscription) -> AsyncIterator[Difference]:
        """Looks at each cycle that the ledger has as owed, and on past the last that it knows."""
        now = subscription.clock.reading(real_time.now())
        for cycle in subscription.cycles:
            if (
                cycle.is_live
                and cycle.status not in COVERED
                and not cycle.change
                and cycle.number < subscription.next_cycle
            ):
                first = cycle.open_attempt.number if cycle.open_attempt else len(cycle.attempts) + 1
                if found := await self._find(
                    subscription, Ticket(cycle=cycle.number, attempt=first)
                ):
                    yield found
        number, misses = subscription.next_cycle, 0
        while misses < CYCLES_WITHOUT_PAYMENT:
            if found := await self._find(subscription, Ticket(cycle=number, attempt=1)):
                yield found
            misses = 0 if found or subscription.due_at(number) <= now else misses + 1
            number += 1

    async def _find(self, subscription: Subscription, ticket: Ticket) -> Difference | None:
        method = subscription.method
        if (gateway := self._searchable(method.gateway)) is None:
            return None
        await self._take_turn(method.gateway, requests=2)
        any_amount = Money(minor=1, currency=subscription.terms.currency)
        like = Charge(
            reference="",
            subscription=subscription.id,
            cycle=ticket.cycle,
            amount=any_amount,
            method=method,
            description="",
        )
        found = await find_earlier_payment(self._services, gateway.look_up, like, ticket)
        if not isinstance(found, Paid | Pending):
            return None
        return Difference(
            kind="unrecorded_payment",
            subscription=subscription.id,
            message=f"The ledger lacks payment {found.gateway_id} of {ticket.label}",
            fix=Fix.RECORD,
            event=PaymentFound(cycle=ticket.cycle, answer=found),
        )

    def _searchable(self, name: str) -> Gateway | None:
        """A gateway that has no read call is sent nothing, so there is no turn to wait for."""
        gateway = self._services.gateways.get(name)
        return gateway if gateway and type(gateway).look_up is not Gateway.look_up else None

    async def _take_turn(self, gateway: str, requests: int = 1) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(now, self._next_turn.get(gateway, now))
        pace = self._services.gateways[gateway].charges_per_second * SHARE_OF_PACE
        self._next_turn[gateway] = turn + requests / pace
        await asyncio.sleep(turn - now)
