"""Inquiries and disputes. A debit that fails after it succeeded arrives as a dispute too."""

from duely.sandbox.cards import Card
from duely.sandbox.store import Row
from duely.sandbox.stripe import wire
from duely.sandbox.world import World

_RETURNS = {"soft": "insufficient_funds", "revoked": "debit_not_authorized"}


def inquiry_changed(world: World, charge: Row) -> None:
    if charge["dispute"] == "inquiry":
        _announce(world, charge, "warning_needs_response", "created")
    else:
        _announce(world, charge, "warning_closed", "closed")


def opened(world: World, charge: Row) -> None:
    first = "updated" if charge["escalated"] else "created"
    _announce(world, charge, "needs_response", first, "funds_withdrawn")


def bounced(world: World, charge: Row, bounce: Card) -> None:
    reason = _RETURNS.get(bounce.result, "incorrect_account_details")
    _announce(world, charge, "lost", "created", "funds_withdrawn", "closed", reason=reason)


def closed(world: World, charge: Row) -> None:
    if charge["dispute"] == "won":
        _announce(world, charge, "won", "closed", "funds_reinstated")
    elif "won" in charge["rulings"]:
        _announce(world, charge, "lost", "funds_withdrawn", "closed")
    else:
        _announce(world, charge, "lost", "closed")


def _announce(
    world: World, charge: Row, status: str, *actions: str, reason: str = "fraudulent"
) -> None:
    amount = wire.UNITS.minor(charge["amount"], charge["currency"])
    moves = [] if status.startswith("warning_") else [-amount]
    for ruling in charge["rulings"]:
        if (move := amount if ruling == "won" else -amount) != moves[-1]:
            moves.append(move)
    dispute = wire.new_object(
        "dispute",
        "du_",
        id=f"du_{charge['case']}",
        amount=amount,
        balance_transactions=[{"object": "balance_transaction", "amount": move} for move in moves],
        currency=charge["currency"].lower(),
        charge=charge["id"],
        payment_intent=charge["intent"],
        reason=reason,
        status=status,
    )
    for action in actions:
        wire.announce(world, f"charge.dispute.{action}", dispute)
