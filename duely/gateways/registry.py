"""The installed gateways, found through the `duely.gateways` entry point."""

import re
from functools import cache
from typing import Any

from pydantic import ValidationError

from duely.billing.errors import InvalidInput
from duely.billing.money import Money
from duely.billing.payments.methods import MANUAL, PaymentMethod
from duely.billing.subscriptions.signup import Signup
from duely.gateways.protocol import Gateway
from duely.settings import Settings, installed_gateways

OLD = "old_"


@cache
def adapter(name: str) -> type[Gateway]:
    if name not in installed_gateways():
        known = ", ".join(sorted([*installed_gateways(), MANUAL]))
        raise InvalidInput(f"payment_method.gateway: must be one of {known}")
    found: type[Gateway] = installed_gateways()[name].load()
    return found


def minimum(name: str, currency: str) -> int:
    return adapter(name).minimum(currency) if name in installed_gateways() else 1


def check_chargeable(method: PaymentMethod, amount: Money) -> None:
    if not method.is_manual:
        adapter(method.gateway).check_chargeable(method, amount)


def check_payment_id(signup: Signup) -> None:
    """Raises InvalidInput if its checkout's payment could never be refunded by that ID."""
    if not (id := signup.checkout and signup.checkout.payment_id):
        return
    name = signup.payment_method.gateway
    if (form := adapter(name).payment_ids) and not re.fullmatch(form.pattern, id):
        raise InvalidInput(f"checkout.payment_id: {name} needs {form.words}")


def configured_gateways(settings: Settings) -> dict[str, Gateway]:
    return {
        name: _configured(settings, name, present(options))
        for name, options in settings.gateways.items()
    }


def as_before_rotation(settings: Settings) -> dict[str, Gateway]:
    """Those with `old_` settings, made with these, to check the webhooks that still use them."""
    gateways = {}
    for name, options in settings.gateways.items():
        if old := {k.removeprefix(OLD): v for k, v in options.items() if k.startswith(OLD)}:
            gateways[name] = _configured(settings, name, present(options) | old, OLD)
    return gateways


def present(options: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in options.items() if not k.startswith(OLD)}


def _configured(
    settings: Settings, name: str, options: dict[str, Any], prefix: str = ""
) -> Gateway:
    try:
        gateway = adapter(name)(options)
    except ValidationError as error:
        cause = InvalidInput.from_validation(error)
        raise InvalidInput(f"Bad setting {name}.{prefix}{cause}") from None
    if gateway.live != (settings.mode == "live"):
        kind = "live" if gateway.live else "test"
        raise InvalidInput(f"Bad setting {name}: {kind} credentials in {settings.mode} mode")
    return gateway
