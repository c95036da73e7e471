from uuid import uuid4

PAYS = "pm_card_visa"
SOFT = "pm_card_visa_chargeDeclinedInsufficientFunds"
STOLEN = "pm_card_visa_chargeDeclinedStolenCard"
NEEDS_3DS = "pm_card_authenticationRequired"
GOODS = [{"name": "Beans", "unit_price": "20.00", "ships": True}]
"""Lines that a customer may skip."""


def card(token=PAYS, gateway="stripe"):
    return {"gateway": gateway, "customer": "cus_123", "token": token}


def signup(token=PAYS, **changes):
    """Monthly at 20.00 EUR from 1 March 2027, on a test clock. None leaves a field out."""
    id = changes.get("id") or f"sub_{uuid4().hex[:12]}"
    fields = {
        "id": id,
        "customer": {"id": f"of_{id}", "email": f"{id}@example.com", "name": "Ada Example"},
        "currency": "EUR",
        "interval": "1 month",
        "lines": [{"name": "Membership", "unit_price": "20.00"}],
        "payment_method": card(token),
        "first_cycle": "charge",
        "start_at": "2027-03-01T09:00:00Z",
        "test_clock": True,
    }
    return {name: value for name, value in (fields | changes).items() if value is not None}
