import json

import pytest

from duely.billing.errors import InvalidInput, checked
from duely.billing.subscriptions.signup import Signup
from tests.support.api import error_of
from tests.support.signups import signup


def priced(number):
    return json.dumps(signup(lines=[{"name": "Box", "unit_price": "?"}])).replace('"?"', number)


async def test_a_field_given_twice_refunds_nothing(stack, api):
    story = await stack.subscribe()
    body = '{"cycle": 1, "amount": "1.00", "amount": "20.00"}'

    answer = await api.post(f"/v1/subscriptions/{story.id}/refund", content=body)

    assert error_of(answer) == (400, "invalid_input")
    assert "'amount' is given twice" in answer.text
    assert not (await story.show()).cycles[0].refunds


async def test_a_fraction_is_read_exactly(api):
    exact = await api.post("/v1/preview?cycles=1", content=priced("19.99"))
    assert [cycle["total"] for cycle in exact.json()] == ["19.99"]

    # As a float this would be 19.99 too.
    nearly = await api.post("/v1/preview", content=priced("19.9899999999999999"))
    assert error_of(nearly) == (400, "invalid_input")


@pytest.mark.parametrize("number", ["1e999999999", "1e-999999999", "1e" + "9" * 30, "NaN"])
async def test_an_absurd_number_is_refused(api, number):
    body = '{"payment_method": {"gateway": "stripe", "card": {"expiry_month": ?}}}'
    answer = await api.post("/v1/subscriptions/x/set-method", content=body.replace("?", number))
    assert error_of(answer) == (400, "invalid_input")


async def test_a_wish_for_a_dry_run_is_never_passed_over(stack, api):
    story = await stack.subscribe(customer={"id": "unerased", "email": "un@example.com"})
    await api.post(f"/v1/subscriptions/{story.id}/cancel", json={"now": True})

    for answer in [
        await api.post("/v1/catalogue?preview=true", json={}),
        await api.post("/v1/reprice?preview=true", json={"plan": "gold"}),
        await api.post("/v1/customers/unerased/erase?dry_run=true"),
        await api.post("/v1/customers/unerased/erase", json={"dry_run": True}),
    ]:
        assert error_of(answer) == (400, "invalid_input")
    assert (await story.show()).customer.email == "un@example.com"
    assert (await api.post("/v1/customers/unerased/erase", json={})).status_code == 200


async def test_a_bad_line_is_not_also_called_missing(api):
    body = signup(lines=[{"name": "Box", "unit_price": "-1"}])
    message = "lines.0.unit_price: must not be negative"

    assert (await api.post("/v1/preview", json=body)).json()["error"]["message"] == message
    with pytest.raises(InvalidInput, match=f"^{message}$"):
        checked(Signup, body)
    with pytest.raises(InvalidInput, match=r"lines: .*at least 1"):
        checked(Signup, signup(lines=[]))
