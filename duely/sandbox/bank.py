"""The record of money moved, which is what tests count, and the issuers' decisions."""

import secrets
from collections import defaultdict
from dataclasses import asdict, replace
from decimal import Decimal
from typing import Any, Literal

from duely.sandbox.cards import Card, card_named
from duely.sandbox.store import Row, Store

_ANSWER = ("result", "reason", "issuer_code", "advice")


def new_id(prefix: str = "") -> str:
    return prefix + secrets.token_hex(12)


class Bank:
    def __init__(self, store: Store) -> None:
        self.charges = store.table("charges")
        self.refunds = store.table("refunds")
        self._cards = store.table("cards")
        self._scripts = store.table("scripts")
        self._charges_of: defaultdict[str | None, list[Row]] = defaultdict(list)
        for charge in self.charges.values():
            self._charges_of[charge["subscription"]].append(charge)

    def card(self, gateway: str, token: str) -> Card | None:
        saved = self._cards.get(f"{gateway}/{token}")
        return Card(**saved["card"]) if saved else card_named(token)

    def save_card(self, gateway: str, token: str, card: Card) -> None:
        self._cards.put({"id": f"{gateway}/{token}", "card": asdict(card)})

    def script(self, subscription: str, tokens: list[str]) -> None:
        self._scripts.put({"id": subscription, "tokens": tokens})

    def next_answer(self, subscription: str | None, card: Card) -> Card:
        """The card as it behaves on this charge, which a script can override."""
        script = self._scripts.get(subscription or "")
        if not script or not script["tokens"]:
            return card
        token, *rest = script["tokens"]
        self._scripts.change(script, tokens=rest)
        scripted = card_named(token) or card
        if scripted.advice or scripted.rail != card.rail:
            return scripted
        return replace(card, **{field: getattr(scripted, field) for field in _ANSWER})

    def charge(
        self,
        id: str,
        *,
        gateway: str,
        subscription: str | None,
        cycle: int | str | None,
        amount: Decimal,
        currency: str,
        key: str | None,
        card: Card,
        **particulars: Any,
    ) -> Row:
        """Records one execution that tried to move money. `particulars` are the stand-in's own."""
        charge: Row = particulars | {
            "id": id,
            "gateway": gateway,
            "subscription": subscription,
            "cycle": int(cycle) if cycle else None,
            "amount": str(amount),
            "currency": currency.upper(),
            "key": key,
            "outcome": card.outcome,
            "refunds": [],
        }
        self._charges_of[subscription].append(charge)
        return self.charges.put(charge)

    def charges_of(self, subscription: str) -> list[Row]:
        return self._charges_of.get(subscription, [])

    def open_case(self, charge: Row, stage: Literal["inquiry", "open"] | None) -> Row:
        """With no stage, a bounce. An inquiry and the dispute that it becomes are one case."""
        escalates = stage == "open" and charge.get("dispute") == "inquiry"
        case = charge["case"] if escalates else new_id()
        return self.charges.change(
            charge,
            case=case,
            escalated=escalates,
            dispute=stage,
            rulings=[],
            disputed=stage == "open",
        )

    def rule(self, charge: Row, outcome: Literal["won", "lost"]) -> Row:
        rulings = [*charge["rulings"], outcome]
        return self.charges.change(
            charge, dispute=outcome, rulings=rulings, disputed=outcome == "lost"
        )

    def refundable(self, charge: Row) -> Decimal:
        if charge["outcome"] != "paid" or charge.get("disputed"):
            return Decimal(0)
        made = (row for row in self.refunds_of([charge]) if row["outcome"] == "succeeded")
        return Decimal(charge["amount"]) - sum(Decimal(refund["amount"]) for refund in made)

    def refunds_of(self, charges: list[Row]) -> list[Row]:
        return [self.refunds[id] for charge in charges for id in charge["refunds"]]

    def refund(
        self, id: str, charge: Row, amount: Decimal, key: str | None, **particulars: Any
    ) -> Row:
        self.charges.change(charge, refunds=[*charge["refunds"], id])
        shared = {field: charge[field] for field in ("subscription", "cycle", "currency")}
        own = {"id": id, "charge": charge["id"], "amount": str(amount), "key": key}
        return self.refunds.put(particulars | shared | own | {"outcome": "succeeded"})
