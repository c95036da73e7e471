"""What the adapter sends against the SDK's own list of parameters for the pinned version."""

import re
from importlib import import_module
from typing import get_args, get_type_hints, is_typeddict
from urllib.parse import parse_qsl

import pytest
import stripe

from duely.billing.money import Money
from duely.gateways.stripe.api import API_VERSION

PARAMS = {
    "/v1/payment_intents": "PaymentIntentCreateParams",
    "/v1/payment_intents/ID/confirm": "PaymentIntentConfirmParams",
    "/v1/payment_intents/ID/cancel": "PaymentIntentCancelParams",
    "/v1/customers": "CustomerCreateParams",
    "/v1/refunds": "RefundCreateParams",
    "/v1/checkout/sessions": "checkout.SessionCreateParams",
    "/v1/checkout/sessions/ID/expire": "checkout.SessionExpireParams",
}


@pytest.fixture
def gateway_name():
    return "stripe"


def fields_of(annotation):
    """The fields of the object somewhere inside `annotation`, or None for a plain value."""
    if is_typeddict(annotation):
        return get_type_hints(annotation)
    return next(filter(None, map(fields_of, get_args(annotation))), None)


async def test_every_parameter_is_one_that_stripe_knows(rig):
    if stripe.api_version != API_VERSION:
        pytest.skip(f"the installed SDK describes {stripe.api_version}, not {API_VERSION}")
    await rig.gateway.refund(rig.refund(await rig.send(), 500))
    await rig.send("sandbox_soft")
    debit = rig.charge("sandbox_sepa", rail="sepa").method
    await rig.send(method=debit.model_copy(update={"mandate": "mandate_1"}))
    for minor in (0, 1999):
        page, opened = await rig.open_page(Money(minor=minor, currency="EUR"))
        await rig.gateway.close_page(page, opened.id)

    seen = set()
    for exchange in rig.tap.exchanges:
        path = re.sub(r"(pi|cs)_\w+", "ID", exchange["path"])
        seen.add(path)
        package, _, name = f"stripe.params.{PARAMS[path]}".rpartition(".")
        for parameter, _ in parse_qsl(exchange["sent"].decode()):
            fields = fields_of(getattr(import_module(package), name))
            for part in re.findall(r"[a-z_]+", parameter):
                if fields is not None:
                    assert part in fields, f"{path}: {parameter}"
                    fields = fields_of(fields[part])
    assert seen == set(PARAMS)
