"""The gateways that the sandbox stands in for. A new one needs its module and a line here."""

from typing import Any

from duely.sandbox.adyen import Adyen
from duely.sandbox.stand_in import StandIn
from duely.sandbox.stripe import Stripe

STAND_INS: list[type[StandIn]] = [
    Stripe,
    Adyen,
]


def gateway_settings(url: str) -> dict[str, dict[str, Any]]:
    """For each gateway, the options that point its adapter at the sandbox at `url`."""
    shared = {"api_base": url.rstrip("/"), "charges_per_second": 100_000}
    return {stand_in.name: shared | stand_in.credentials for stand_in in STAND_INS}
