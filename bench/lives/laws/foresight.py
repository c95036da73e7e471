"""Law 7: what a preview or a forecast says is what then happens."""

from copy import copy, deepcopy
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from bench.lives.engine import Rules, as_loaded
from bench.lives.player import Player
from bench.lives.trace import Json, Violation
from duely.billing.commands import Change
from duely.billing.decide import Decision
from duely.billing.forecast import forecast
from duely.billing.plans.change_offer import try_change

PAYMENTS_AHEAD = 2


def check_preview(rules: Rules, decision: Decision) -> None:
    if rules.latest is None or not isinstance(command := rules.latest[1], Change):
        return
    before, _, real_now = rules.latest
    offer = try_change(as_loaded(before, None), command, rules.context, real_now).quote
    after = decision.subscription
    opened = (
        after.cycle(after.next_cycle - 1, after.changes) if after.changes > before.changes else None
    )
    charged = opened.due if opened else None
    if charged != (offer.bill.total if offer.bill else None):
        raise Violation(7, "A change charges another amount than its preview")
    terms = after.terms if offer.applies_now else after.next_terms or after.terms
    # A cycle that is recorded as missed straight afterwards begins at any announced price.
    announced = before.phase("repriced") if after.next_cycle > before.next_cycle else None
    if announced and terms.unit_prices == announced.terms.unit_prices:
        terms = terms.at_prices(offer.terms.unit_prices)
    if not opened and terms != offer.terms:
        raise Violation(7, "A change leads to other terms than its preview")


def check_forecast(player: Player, rules: Rules) -> None:
    """Lets a copy of the life run on, through the whole of the rules, with every charge paid."""
    subscription = rules.subscription
    real_now = player.now - subscription.clock.offset
    payments = forecast(as_loaded(subscription, None), rules.context, real_now).payments()
    foreseen = [(each.at, each.total.minor) for each in islice(payments, PAYMENTS_AHEAD)]
    until = foreseen[-1][0] if foreseen else player.now
    if len(foreseen) < PAYMENTS_AHEAD:
        until += timedelta(days=500)
    if (made := _payments_made(player, rules, until)[:PAYMENTS_AHEAD]) != foreseen:
        raise Violation(7, f"The forecast was {_spoken(foreseen)}, and then came {_spoken(made)}")


def _payments_made(player: Player, rules: Rules, until: datetime) -> list[tuple[datetime, int]]:
    future = Player(copy(rules), player.now)
    future.gateway.payments = {
        name: deepcopy(payment) if payment.state in ("open", "pending") else payment
        for name, payment in player.gateway.payments.items()
    }
    made: list[tuple[datetime, int]] = []
    payer = _Payer(future, made)
    future.watchers.append(payer.watch)
    payer.pay_what_is_out(player)
    while (timer := future.next_timer()) and timer[0] <= until and len(made) < PAYMENTS_AHEAD:
        future.now = max(future.now, timer[0])
        future.send(timer[1]())
        payer.pay_what_is_out(future)
    return made


class _Payer:
    """A customer who pays all that is asked, and nothing else."""

    def __init__(self, future: Player, made: list[tuple[datetime, int]]) -> None:
        self._future, self._made = future, made
        self._before = future.engine.subscription

    def watch(self, event: Json, decision: Any) -> None:
        before, self._before = self._before, decision.subscription
        if before.collection and event["type"] == "answered":
            cycle, answer = before.known_cycle(before.collection.ticket), event["answer"]
            attempt = cycle.attempt(before.collection.ticket.attempt)
            if attempt is None or answer["outcome"] == "paid":
                self._made.append(
                    (self._future.now, attempt.amount if attempt else cycle.due.minor)
                )

    def pay_what_is_out(self, original: Player) -> None:
        future = self._future
        if original.in_flight:
            self._end(future.engine.subscription.collection.ticket)
        while cycle := next(filter(_is_out, future.engine.subscription.cycles), None):
            if cycle.open_attempt:
                self._end(cycle.ticket(cycle.open_attempt))
            else:
                future.send({"type": "mark_paid", "cycle": cycle.number, "change": cycle.change})

    def _end(self, ticket: Any) -> None:
        attempt = self._future.engine.subscription.known_cycle(ticket).attempt(ticket.attempt)
        is_unsent = attempt.outcome == "unknown" and (attempt.on_page or attempt.withdrawn)
        args = dict(ticket) | {"with": "not_sent" if is_unsent else "paid"}
        self._future.act("answer", args)


def _is_out(cycle: Any) -> bool:
    return cycle.open_attempt is not None or cycle.status == "manual"


def _spoken(payments: list[tuple[datetime, int]]) -> str:
    return ", ".join(f"{total} on {at:%Y-%m-%d %H:%M}" for at, total in payments) or "nothing"
