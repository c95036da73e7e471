"""Rentals from 1 April 2027, of items that need two days between customers."""

import asyncio
from datetime import date, timedelta

import pytest

from duely.client import InvalidInput, NotFound, Refused
from tests.support.api import error_of
from tests.support.catalogue import duely, item, on_plan, plan, scenario, unique
from tests.support.cli import run_cli


@pytest.fixture
async def bike(shop):
    """The ID of an item with one unit, and of the monthly plan for it."""
    id = unique("bike")
    await shop.client.apply_catalogue(
        {"plans": [plan(id, rental={"item": id})], "items": [item(id)]}
    )
    return id


async def free(shop, bike, day):
    next_day = date.fromisoformat(day) + timedelta(days=1)
    return (await shop.client.availability(bike, day, next_day)).changes[0].free


async def test_of_twenty_signups_for_the_last_unit_one_gets_it_and_nobody_else_pays(shop, bike):
    stories = [shop.story(**on_plan(bike)) for _ in range(20)]

    results = await asyncio.gather(*(s.subscribe() for s in stories), return_exceptions=True)

    assert [r.code for r in results if isinstance(r, Refused)] == ["out_of_stock"] * 19
    [reservation] = await shop.client.reservations(bike)
    for story in stories:
        if story.id == reservation.subscription_id:
            assert await story.charges() == [(1, "paid")]
        else:
            assert await story.charges() == []
            with pytest.raises(NotFound):
                await story.show()


async def test_twenty_bookings_at_once_never_exceed_the_stock(shop, api):
    id = unique("tent")
    await shop.client.apply_catalogue({"items": [item(id, stock=3)]})
    dates = {"item": id, "starts_on": "2027-07-01", "ends_on": "2027-07-08"}
    asked = (api.post("/v1/bookings", json=dates | {"id": f"{id}-{n}"}) for n in range(20))

    statuses = sorted(response.status_code for response in await asyncio.gather(*asked))

    assert statuses == [201] * 3 + [409] * 17
    assert (await api.get("/v1/availability", params=dates)).json()["free"] == 0
    page = (await api.get("/v1/reservations", params={"item": id, "limit": 2})).json()
    rest = await api.get("/v1/reservations", params={"item": id, "cursor": page["next_cursor"]})
    assert (len(page["data"]), len(rest.json()["data"])) == (2, 1)


async def test_after_24_renewals_one_reservation_ends_730_days_after_paid_through(shop, bike):
    story = await shop.subscribe(**on_plan(bike))

    result = await story.advance(to="2029-04-01T09:00:00Z")

    [reservation] = await shop.client.reservations(bike)
    assert result.paid_through.date() == date(2029, 5, 1)
    assert (reservation.starts_on, reservation.ends_on) == (date(2027, 4, 1), date(2031, 5, 1))
    assert [await free(shop, bike, day) for day in ("2031-04-30", "2031-05-01")] == [0, 1]
    view = await story.show()
    assert (len(view.cycles), view.alerts) == (25, [])
    [line] = view.cycles[-1].lines
    assert (line.booked_from, line.booked_until) == (date(2029, 4, 1), date(2029, 5, 1))


async def test_a_booking_in_the_way_stops_the_hold_with_an_alert_but_not_the_renewal(shop, bike):
    story = await shop.subscribe(**on_plan(bike))
    await shop.client.book(bike, bike, "2029-05-10", "2029-05-12")

    await story.advance(to="2027-05-01T09:00:00Z")
    view = await story.show()
    assert (view.status, view.reservation.ends_on) == ("active", date(2029, 5, 10))
    assert [alert.kind for alert in view.alerts] == ["reservation_blocked"]

    await shop.client.cancel_booking(bike)
    await story.advance(to="2027-06-01T09:00:00Z")
    view = await story.show()
    assert (view.reservation.ends_on, view.alerts) == (date(2029, 6, 30), [])


async def test_cancelling_frees_the_unit_from_3_may_and_undoing_takes_it_again(shop, bike):
    story = await shop.subscribe(**on_plan(bike))
    await story.cancel()
    assert [await free(shop, bike, day) for day in ("2027-05-02", "2027-05-03")] == [0, 1]
    await story.cancel(undo=True)
    assert await free(shop, bike, "2027-05-03") == 0


async def test_a_unit_not_back_by_3_may_raises_an_alert_and_is_offered_to_nobody(shop, bike):
    story = await shop.subscribe(**on_plan(bike))
    await story.hand_out()
    await story.cancel()

    await story.advance(to="2027-05-10T09:00:00Z")
    assert [alert.kind for alert in (await story.show()).alerts] == ["not_returned"]
    assert await free(shop, bike, "2040-01-01") == 0

    await story.take_back()
    assert (await story.show()).alerts == []
    assert [await free(shop, bike, day) for day in ("2027-05-11", "2027-05-12")] == [0, 1]


async def test_pause_is_refused_while_the_item_is_out_and_hand_out_while_it_is_paused(shop, bike):
    story = await shop.subscribe(**on_plan(bike))
    assert (await duely(shop, "rentals", "hand-out", story.id)).json["reservation"]["handed_out"]
    with pytest.raises(Refused, match="until the item is returned"):
        await story.pause()

    await duely(shop, "rentals", "return", story.id)
    assert (await story.pause()).status == "paused"
    with pytest.raises(Refused, match="resume it first"):
        await story.hand_out()


async def test_a_booking_is_keyed_holds_its_turnover_time_and_stays_cancelled(shop, bike):
    async def book(id, starts_on, ends_on):
        dates = ("--starts-on", starts_on, "--ends-on", ends_on)
        return await duely(shop, "rentals", "book", f"{bike}-{id}", bike, *dates)

    first = (await book("a", "2027-07-10", "2027-07-15")).json
    assert first["ends_on"] == "2027-07-17"
    assert (await book("a", "2027-07-10", "2027-07-15")).json == first
    assert (await book("a", "2027-07-10", "2027-07-16")).error["code"] == "id_taken"
    assert (await book("b", "2027-07-16", "2027-07-20")).error["code"] == "out_of_stock"
    assert (await book("b", "2027-07-01", "2027-07-09")).error["code"] == "out_of_stock"
    assert (await book("b", "2027-07-01", "2027-07-08")).status == 0

    for _ in range(2):
        assert (await duely(shop, "rentals", "cancel-booking", f"{bike}-a")).status == 0
    assert (await book("a", "2027-07-10", "2027-07-15")).error["code"] == "id_taken"
    dates = ("--starts-on", "2027-06-28", "--ends-on", "2027-07-31")
    found = (await duely(shop, "rentals", "availability", bike, *dates)).json
    assert [tuple(change.values()) for change in found["changes"]] == [
        ("2027-06-28", 1),
        ("2027-07-01", 0),
        ("2027-07-10", 1),
    ]
    listing = (await run_cli(shop, "rentals", "reservations", "--item", bike)).out
    assert (f"{bike}-a" in listing, f"{bike}-b" in listing) == (False, True)


async def test_bad_dates_and_unknown_names_are_refused(shop, api, bike):
    with pytest.raises(InvalidInput, match="ends_on: must be after starts_on"):
        await shop.client.availability(bike, "2027-07-10", "2027-07-10")
    with pytest.raises(InvalidInput, match="ends_on: must lie between"):
        await shop.client.book("far", bike, "2027-07-10", "9999-12-31")
    with pytest.raises(NotFound, match="no item unicorn"):
        await shop.client.availability("unicorn", "2027-07-10", "2027-07-11")
    assert error_of(await api.post("/v1/bookings/nobodys/cancel")) == (404, "not_found")


@pytest.mark.parametrize("change", [{"interval": "3 months"}, {"plan": "bike-quarterly"}])
def test_monthly_to_quarterly_with_no_rate_for_a_quarter_is_refused(change):
    with pytest.raises(Refused, match="bike has no rental rate in USD for 3 months"):
        scenario("bike").until("2027-04-16").command("change", **change)


def with_a_quarterly_rate(**rule):
    quarter = {"currency": "USD", "interval": "3 months", "amount": "250.00"}
    bike = item("bike", rates=[*item("bike")["rates"], quarter])
    return {"plans": [plan("bike", "0", rental={"item": "bike"} | rule)], "items": [bike]}


def test_the_price_comes_from_the_rates_and_never_from_the_catalogues_zero():
    story = scenario("bike", offer=with_a_quarterly_rate(percent_off="10")).until("2027-04-16")
    story.command("change", interval="3 months").until("2027-07-16")
    assert story.amounts_paid == [9000, 22500 - 4500, 22500]


def test_a_fixed_monthly_price_does_not_buy_a_quarter():
    story = scenario(
        "bike", offer=with_a_quarterly_rate(fixed=[{"currency": "USD", "amount": "80"}])
    )
    assert story.amounts_paid == [8000]
    with pytest.raises(Refused, match="no price in USD for 3 months"):
        story.command("change", interval="3 months")


@pytest.mark.parametrize("change", [{"plan": "forty"}, {"quantity": 2}])
def test_a_rental_keeps_its_item_and_quantity(change):
    with pytest.raises(Refused, match="keeps its item and quantity"):
        scenario("bike").command("change", **change)
