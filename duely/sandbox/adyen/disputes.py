"""Requests for information and chargebacks. A debit that fails late is a chargeback too."""

from duely.sandbox.adyen import cards, wire
from duely.sandbox.cards import Card
from duely.sandbox.store import Row
from duely.sandbox.world import World

_FRAUD = "10.4"
# The event and status of a case's first, second and any later ruling.
_RULINGS = {
    "won": (
        ("CHARGEBACK_REVERSED", "Pending"),
        ("PREARBITRATION_WON", "Won"),
        ("SCHEME_ARBITRATION_WON", "Won"),
    ),
    "lost": (
        ("DISPUTE_DEFENSE_PERIOD_ENDED", "Lost"),
        ("SECOND_CHARGEBACK", "Lost"),
        ("SCHEME_ARBITRATION_LOST", "Lost"),
    ),
}


def inquiry_changed(world: World, charge: Row) -> None:
    status = "Unresponded" if charge["dispute"] == "inquiry" else "Expired"
    _notify(world, charge, "REQUEST_FOR_INFORMATION", disputeStatus=status)


def opened(world: World, charge: Row, bounce: Card | None) -> None:
    code = cards.return_code(charge["method"], bounce) if bounce else _FRAUD
    status = "Lost" if bounce else "Undefended"
    for event in ("NOTIFICATION_OF_CHARGEBACK", "CHARGEBACK"):
        _notify(world, charge, event, chargebackReasonCode=code, disputeStatus=status)


def closed(world: World, charge: Row) -> None:
    event, status = _RULINGS[charge["dispute"]][: len(charge["rulings"])][-1]
    _notify(world, charge, event, chargebackReasonCode=_FRAUD, disputeStatus=status)


def _notify(world: World, charge: Row, event: str, **details: str) -> None:
    case = {"pspReference": f"S{charge['case'][:15].upper()}", "originalReference": charge["id"]}
    wire.notify(world, event, charge, additionalData=details, **case)
