"""Customers. Any ID is one, and holds every token."""

from duely.sandbox.bank import Bank
from duely.sandbox.stand_in import Call, Rejected, Reply
from duely.sandbox.stripe import cards, wire


class Customers:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank

    def create(self, call: Call) -> Reply:
        params = wire.accept(call, optional="email name metadata")
        return Reply(wire.new_object("customer", "cus_", email=params.get("email")))

    def retrieve(self, call: Call) -> Reply:
        _require_customer(call)
        default = None if call.id.startswith("cus_empty") else "pm_card_visa"
        defaults = {"invoice_settings": {"default_payment_method": default}, "default_source": None}
        return Reply({"id": call.id, "object": "customer"} | defaults)

    def retrieve_method(self, call: Call) -> Reply:
        _require_customer(call)
        token = call.request.path_params["token"]
        if card := self._bank.card(wire.NAME, token):
            return Reply(cards.payment_method(token, card, call.id))
        return wire.error(404, "resource_missing", "No such PaymentMethod.")


def _require_customer(call: Call) -> None:
    if call.id.startswith("cus_missing"):
        raise Rejected(wire.error(404, "resource_missing", "No such customer."))
