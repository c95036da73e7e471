"""The tax rates of the sandbox's WooCommerce."""

from starlette.responses import JSONResponse, Response

from duely.sandbox.shops.door import Call, Endpoint
from duely.sandbox.shops.woocommerce.wire import page_of
from duely.sandbox.store import Row

CLASSES = {"standard": "Standard rate", "reduced-rate": "Reduced rate", "zero-rate": "Zero rate"}

_ANYWHERE = {"postcode": "", "city": "", "postcodes": [], "cities": []}
RATES: list[Row] = [
    {"id": id, "country": country, "state": state, "rate": rate, "class": tax_class}
    | {"name": "Tax", "priority": priority, "compound": False, "shipping": True, "order": 0}
    | _ANYWHERE
    for id, country, state, rate, tax_class, priority in (
        (1, "DE", "", "19.0000", "standard", 1),
        (2, "DE", "", "7.0000", "reduced-rate", 1),
        (3, "US", "CA", "8.2500", "standard", 1),
        (4, "GB", "", "20.0000", "standard", 1),
        (5, "CA", "BC", "5.0000", "standard", 1),
        (6, "CA", "BC", "7.0000", "standard", 2),
    )
]


def rates_for(address: Row, tax_class: str) -> list[Row]:
    """An order's lines call the standard class by no name."""
    return [
        rate
        for rate in RATES
        if (rate["country"], rate["class"]) == (address.get("country"), tax_class or "standard")
        and rate["state"] in ("", address.get("state"))
    ]


def endpoints(path: str) -> list[Endpoint]:
    return [
        Endpoint("GET", path, "read", _rates),
        Endpoint("GET", f"{path}/classes", "read", _classes),
    ]


async def _rates(call: Call) -> Response:
    rates = [rate for rate in RATES if call.query.get("class") in (None, rate["class"])]
    return page_of(rates, {"order": "asc"} | call.query)


async def _classes(call: Call) -> Response:
    return JSONResponse([{"slug": slug, "name": name} for slug, name in CLASSES.items()])
