import pytest

from duely.billing.payments.methods import PaymentMethod
from duely.gateways.protocol import GatewayError, TryLater


def check(shop, **fields):
    return shop.services.gateways["stripe"].check_method(PaymentMethod(gateway="stripe", **fields))


async def test_stripe_fills_in_the_rail_the_card_and_a_customers_default(shop):
    debit = await check(shop, customer="cus_1", token="sandbox_sepa")
    default = await check(shop, customer="cus_1")

    assert (debit.rail, debit.card.last4) == ("sepa", "3000")
    assert (default.token, default.card.brand) == ("pm_card_visa", "visa")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"customer": "cus_1", "token": "pm_gone"}, "no such payment method"),
        ({"customer": "cus_missing"}, "no such customer"),
        ({"customer": "cus_empty"}, "no default"),
    ],
)
async def test_a_method_that_stripe_does_not_hold_is_refused(shop, fields, cause):
    with pytest.raises(GatewayError, match=cause):
        await check(shop, **fields)


async def test_an_outage_is_no_verdict(idle_shop):
    await idle_shop.sandbox.post("/_faults", fault="down")

    with pytest.raises(TryLater):
        await check(idle_shop, customer="cus_1", token="pm_card_visa")
