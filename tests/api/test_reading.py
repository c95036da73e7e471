import pytest

from tests.support.api import error_of
from tests.support.signups import signup


async def pages(api, path, **query):
    found = [(await api.get(path, params=query)).raise_for_status().json()]
    while found[-1]["has_more"]:
        found.append(
            (await api.get(path, params=query | {"cursor": found[-1]["next_cursor"]})).json()
        )
    return [page["data"] for page in found]


async def test_subscriptions_and_orders_come_in_pages(stack, api):
    customer = {"id": "pager", "email": "pager@example.com"}
    ids = [f"paged_{number}" for number in range(4)]
    for id in ids:
        await stack.subscribe(id=id, customer=customer)
    await stack.client.pause(ids[1])

    listed = await pages(api, "/v1/subscriptions", customer="pager", limit=2)
    assert [[each["id"] for each in page] for page in listed] == [ids[:2], ids[2:]]
    [paused] = await pages(api, "/v1/subscriptions", customer="pager", status="paused")
    assert [each["id"] for each in paused] == [ids[1]]
    orders = await pages(api, "/v1/orders", customer="pager", limit=3)
    assert [[each["subscription_id"] for each in page] for page in orders] == [ids[:3], ids[3:]]


async def test_an_order_has_its_lines_tax_and_local_times(stack, api):
    line = {"name": "Tea", "unit_price": "10.00", "quantity": 2, "tax_rate": "19"}
    story = await stack.subscribe(lines=[line], timezone="Europe/Berlin")
    [[order]] = await pages(api, "/v1/orders", subscription=story.id)

    assert (order["status"], order["total"], order["tax"]) == ("paid", "23.80", "3.80")
    assert order["period_end"] == "2027-04-01T10:00:00+02:00"
    assert (await api.get(f"/v1/orders/{order['id']}")).json() == order
    assert error_of(await api.get("/v1/orders/99999999999")) == (404, "not_found")


async def test_open_alerts_are_listed(stack, api):
    story = await stack.subscribe(payment_method={"gateway": "manual"})
    await story.advance(days=20)

    alerts = [alert for page in await pages(api, "/v1/alerts", limit=1) for alert in page]
    assert [a["kind"] for a in alerts if a["subscription_id"] == story.id] == ["manual_overdue"]


async def test_a_preview_stores_nothing(api):
    body = signup(start_at="2027-01-31T09:00:00Z")
    cycles = (await api.post("/v1/preview?cycles=3", json=body)).json()

    assert [cycle["due_at"][:10] for cycle in cycles] == ["2027-01-31", "2027-02-28", "2027-03-31"]
    assert error_of(await api.get(f"/v1/subscriptions/{body['id']}")) == (404, "not_found")


@pytest.mark.parametrize(
    "path",
    [
        "/v1/subscriptions?custmer=ada",
        "/v1/subscriptions?limit=501",
        "/v1/subscriptions?customer=",
        "/v1/subscriptions/a%00b",
        "/v1/orders?cursor=99999999999999999999",
        "/v1/events?type=order.plcaed",
        "/v1/events?cursor=999999999",
    ],
)
async def test_a_bad_query_is_refused(api, path):
    assert error_of(await api.get(path)) == (400, "invalid_input")
