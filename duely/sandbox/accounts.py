"""The gateways that the sandbox stands in for. A new one needs its module and a line here."""

from importlib.util import find_spec
from typing import Any

from duely.sandbox.adyen import Adyen
from duely.sandbox.authorizenet import AuthorizeNet
from duely.sandbox.braintree import Braintree
from duely.sandbox.cybersource import CyberSource
from duely.sandbox.mollie import Mollie
from duely.sandbox.paypal import PayPal
from duely.sandbox.stand_in import StandIn
from duely.sandbox.stripe import Stripe
from duely.sandbox.vault import Vault
from duely.sandbox.woopayments import WooPayments

STAND_INS: list[type[StandIn]] = [
    Stripe,
    Adyen,
    AuthorizeNet,
    Braintree,
    CyberSource,
    Mollie,
    PayPal,
    Vault,
    WooPayments,
]


def gateway_settings(url: str) -> dict[str, dict[str, Any]]:
    """For each gateway that can run here, the options that point it at the sandbox at `url`."""
    return {
        each.name: {"api_base": url.rstrip("/") + each.prefix, "charges_per_second": 100_000}
        | each.credentials
        for each in STAND_INS
        if each is not Braintree or find_spec("braintree")
    }
