"""Refunds."""

from decimal import Decimal

from duely.sandbox.bank import new_id
from duely.sandbox.stand_in import Call, Reply
from duely.sandbox.store import Row
from duely.sandbox.stripe import wire
from duely.sandbox.stripe.intents import Intents
from duely.sandbox.world import World


class Refunds:
    def __init__(self, world: World, intents: Intents) -> None:
        self._world = world
        self._bank = world.bank
        self._intents = intents

    def create(self, call: Call) -> Reply:
        params = wire.accept(call, "payment_intent", "amount metadata reason")
        charge = self._charge(params)
        if charge is None or not (left := self._bank.refundable(charge)):
            return wire.error(400, "charge_not_refundable", "There is nothing to refund.")
        amount = left
        if "amount" in params:
            amount = wire.UNITS.major(wire.integer(params["amount"], "amount"), charge["currency"])
        if not 0 < amount <= left:
            return wire.error(400, "amount_too_large", "That is more than is left to refund.")
        return Reply(self.add(charge, amount, call.key, params.get("metadata", {})))

    def add(self, charge: Row, amount: Decimal, key: str | None, metadata: Row) -> Row:
        refund = self._bank.refund(new_id("re_"), charge, amount, key, metadata=metadata)
        return self.announce("refund.created", refund)

    def list_for_intent(self, call: Call) -> Reply:
        charge = self._charge(wire.accept(call, "payment_intent", "limit starting_after"))
        refunds = self._bank.refunds_of([charge] if charge else [])
        return Reply(wire.listing(call, [self._shown(refund) for refund in refunds]))

    def announce(self, event: str, refund: Row) -> Row:
        shown = self._shown(refund)
        wire.announce(self._world, event, shown)
        return shown

    def _charge(self, params: Row) -> Row | None:
        intent = wire.found(self._intents.table.get(params["payment_intent"]), "payment_intent")
        return self._bank.charges.get(intent["latest_charge"])

    def _shown(self, refund: Row) -> Row:
        return {
            "id": refund["id"],
            "object": "refund",
            "amount": wire.UNITS.minor(refund["amount"], refund["currency"]),
            "currency": refund["currency"].lower(),
            "charge": refund["charge"],
            "payment_intent": self._bank.charges[refund["charge"]]["intent"],
            "metadata": refund["metadata"],
            "status": refund["outcome"],
            "failure_reason": "expired_or_canceled_card" if refund["outcome"] == "failed" else None,
        }
