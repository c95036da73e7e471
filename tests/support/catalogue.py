import tomllib
from pathlib import Path
from uuid import uuid4

from duely.billing.errors import checked
from duely.billing.plans.catalogue import Catalogue
from tests.support.cli import run_cli
from tests.support.rules import Scenario

EXAMPLE = Path(__file__).parents[2] / "examples" / "catalogue.toml"


def unique(name):
    return f"{name}-{uuid4().hex[:8]}"


async def duely(stack, *arguments, **options):
    return await run_cli(stack, *arguments, "--json", **options)


def plan(id, amount=None, **fields):
    prices = [{"currency": "USD", "amount": amount}] if amount else []
    return {"id": id, "name": id.title(), "interval": "1 month", "prices": prices} | fields


def item(id, stock=1, **fields):
    rates = [{"currency": "USD", "interval": "1 month", "amount": "100.00"}]
    return {
        "id": id,
        "name": id.title(),
        "stock": stock,
        "turnover_days": 2,
        "rates": rates,
    } | fields


def monthly(credits):
    return {"credits": credits, "every": "month"}


def example():
    return tomllib.loads(EXAMPLE.read_text())


OFFER = {
    "plans": [
        plan("ten", "10.00", switch_to=["twenty"]),
        plan("twenty", "20.00", switch_to=["ten"]),
        plan("forty", "40.00"),
        plan("yearly", "100.00", interval="1 year"),
        plan("trial", "10.00", trial_days=14),
        plan("fifty-credits", "20.00", allowance=monthly(50)),
        plan("many-credits", "40.00", allowance=monthly(500)),
        plan("yearly-credits", "100.00", interval="1 year", allowance=monthly(50)),
        plan("bike", rental={"item": "bike", "percent_off": "10"}),
        plan("bike-quarterly", interval="3 months", rental={"item": "bike"}),
    ],
    "coupons": [
        {"code": "FIRST", "percent_off": "50"},
        {"code": "TWICE", "amount_off": "2.00", "currency": "USD", "renewals": 2},
        {"code": "ALWAYS", "percent_off": "10", "renewals": "all"},
        {"code": "OLD", "percent_off": "10", "retired": True},
    ],
    "items": [item("bike", stock=100)],
}


def on_plan(id, **changes):
    """The changes to a signup that put it on this plan, from 1 April 2027: a month of 30 days."""
    unset = {"currency": None, "interval": None, "lines": None}
    return unset | {"plan": id, "start_at": "2027-04-01T09:00:00Z"} | changes


def scenario(id, *answers, offer=OFFER, **changes):
    facts = {"catalogue": checked(Catalogue, offer)}
    return Scenario(*answers, facts=facts, **on_plan(id, **changes))
