"""What the simulated merchant sells, in currencies of 2, 0 and 3 decimals."""

from decimal import Decimal

from bench.lives.trace import Json

DECIMALS = {"EUR": 2, "JPY": 0, "KWD": 3}


def amount(minor: int, currency: str) -> str:
    return f"{Decimal(minor).scaleb(-DECIMALS[currency]):f}"


def _plan(id: str, minor: int, interval: str = "1 month", fee: int = 0, **more: object) -> Json:
    prices = [
        {"currency": currency, "amount": amount(minor, currency)}
        | ({"signup_fee": amount(fee, currency)} if fee else {})
        for currency in DECIMALS
    ]
    return {"id": id, "name": id.capitalize(), "interval": interval, "prices": prices, **more}


def _rental(id: str, percent_off: str, **more: object) -> Json:
    rule = {"item": "bike", "percent_off": percent_off}
    return {"id": id, "name": id.capitalize(), "interval": "1 month", "rental": rule, **more}


_CREDITS = {"credits": 50, "every": "month"}
CATALOGUE: Json = {
    "plans": [
        _plan("free", 0, switch_to=["basic"]),
        _plan("tiny", 30),
        _plan("basic", 1000, tax_rate="19", switch_to=["pro", "yearly", "free"]),
        _plan("pro", 3099, tax_rate="7.7", tax_inclusive=True, switch_to=["basic", "team"]),
        _plan("team", 20000, fee=8000, tax_rate="20", allowance=_CREDITS, switch_to=["pro"]),
        _plan("yearly", 100000, "1 year", allowance=_CREDITS, switch_to=["basic"]),
        _plan("weekly", 500, "1 week", trial_days=5),
        _plan("course", 4500, max_cycles=3, customer_commands=["skip", "renew_now"]),
        _plan("club", 2000, "3 months", billing_day=31, tax_rate="10"),
        _plan("box", 1800, ships=True, billing_day=1, switch_to=["crate"]),
        _plan("crate", 3300, ships=True, billing_day=1, cutoff_days=7, tax_rate="7"),
        _rental("bike", "10", tax_rate="19", allowance=_CREDITS),
        _rental("posted", "0", ships=True, tax_rate="7", tax_inclusive=True),
    ],
    "items": [
        {
            "id": "bike",
            "name": "Bike",
            "stock": 1_000_000,
            "turnover_days": 2,
            "rates": [
                {"currency": currency, "interval": interval, "amount": amount(minor, currency)}
                for currency in DECIMALS
                for interval, minor in (("1 month", 12000), ("1 week", 3500))
            ],
        }
    ],
}
PLANS: dict[str, Json] = {plan["id"]: plan for plan in CATALOGUE["plans"]}
