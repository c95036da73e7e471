"""Opt-in: the adapters against the gateways' own test accounts. See docs/gateways/."""

import os
import secrets
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from duely.billing.money import Money
from duely.billing.payments.methods import PaymentMethod
from duely.gateways.adyen import AdyenGateway
from duely.gateways.protocol import Charge, Page, RefundRequest
from duely.gateways.stripe import StripeGateway

PRICE = Money(minor=1999, currency="EUR")
ACCOUNTS = {
    "stripe": (StripeGateway, ["api_key"]),
    "adyen": (AdyenGateway, ["api_key", "merchant_account"]),
}


def request():
    return {"reference": secrets.token_hex(10), "subscription": "duely_test"}


@pytest.fixture(params=ACCOUNTS)
def gateway_name(request):
    return request.param


@pytest.fixture
async def account(gateway_name):
    """The adapter, and a saved card that pays."""
    adapter, options = ACCOUNTS[gateway_name]
    variables = {
        name: f"REAL_{gateway_name}_{name}".upper() for name in [*options, "customer", "token"]
    }
    if missing := [variable for variable in variables.values() if variable not in os.environ]:
        pytest.skip(f"to use a real test account, set {', '.join(missing)}")
    given = {name: os.environ[variable] for name, variable in variables.items()}
    card = PaymentMethod(
        gateway=gateway_name, customer=given.pop("customer"), token=given.pop("token")
    )
    gateway = adapter(given)
    assert not gateway.live, "these tests take test credentials only"
    yield gateway, card
    await gateway.close()


async def prepared(gateway, method):
    charge = Charge(**request(), cycle=1, amount=PRICE, method=method, description="Duely test")
    return replace(charge, gateway_id=await gateway.prepare(charge))


async def test_a_charge_is_paid_once_and_can_be_refunded(account):
    gateway, card = account
    charge = await prepared(gateway, card)

    paid = await gateway.send(charge)

    assert paid.outcome == "paid"
    assert (await gateway.send(charge)).gateway_id == paid.gateway_id
    refund = RefundRequest(**request(), payment_id=paid.gateway_id, amount=PRICE)
    answer = await gateway.refund(refund)
    assert answer.status != "failed"
    assert (await gateway.refund(refund)).gateway_id == answer.gateway_id


@pytest.mark.parametrize("minor", [0, 1999])
async def test_a_page_opens_and_closes(account, minor):
    gateway, card = account
    page = Page(
        **request(),
        cycle=1 if minor else None,
        amount=Money(minor=minor, currency="EUR"),
        description="Duely test",
        customer_id="duely_test",
        gateway_customer=card.customer,
        email="test@example.com",
        locale="en_US",
        expires_at=datetime.now(UTC) + timedelta(hours=1),
    )

    opened = await gateway.open_page(page, "https://example.com/")

    assert (await gateway.read_page(page, opened.id)).outcome == "unknown"
    assert (await gateway.close_page(page, opened.id)).outcome == "not_sent"


@pytest.mark.parametrize("gateway_name", ["stripe"])
@pytest.mark.parametrize(
    ("token", "decline_class"),
    [
        ("pm_card_visa_chargeDeclinedInsufficientFunds", "soft"),
        ("pm_card_visa_chargeDeclinedStolenCard", "hard"),
        ("pm_card_authenticationRequired", "action_required"),
    ],
)
async def test_a_decline_is_sorted_and_survives_the_cancel(account, token, decline_class):
    gateway, card = account
    charge = await prepared(gateway, card.model_copy(update={"token": token}))

    assert (await gateway.send(charge)).decline.decline_class == decline_class
    assert (await gateway.look_up(charge)).decline.decline_class == decline_class
