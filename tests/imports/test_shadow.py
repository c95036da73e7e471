"""Comparing the old system's renewals with those that Duely would have made."""

import pytest

from duely.billing.errors import Refused
from duely.operations.imports.shadow import shadow
from tests.imports.exports import in_days
from tests.imports.test_old_systems import (
    VAT,
    from_woocommerce,
    gmt,
    in_stripe,
    in_woocommerce,
    seconds,
)
from tests.support.api import open_api
from tests.support.cli import run_cli


async def renewed(moving, id, days, **order):
    order = {"date_created_gmt": gmt(days)} | order
    await moving.stack.sandbox.post("/_shop/subscriptions/renew", id=id, order=order)


async def outcome(moving, story):
    report = await shadow(moving.stack.services, [story.id])
    assert report.compared == report.agreed + len(report.differences)
    return report.agreed, [each.differs for each in report.differences]


@pytest.mark.parametrize(
    ("days", "order", "expected"),
    [
        (-2.9, {}, (1, [])),
        (-2.9, {"status": "failed"}, (1, [])),
        (-1, {}, (0, [["date"]])),
        (-2.9, {"total": "48.71"}, (0, [["total"]])),
        (-2.9, {"currency": "EUR"}, (0, [["total"]])),
        (-2.9, {"total_tax": "3.70"}, (0, [["tax"]])),
        (-2.9, {"status": "cancelled"}, (0, [["only_in_duely"]])),
    ],
)
async def test_a_renewal_is_compared_by_date_total_and_tax(with_shop, days, order, expected):
    story, id = await from_woocommerce(with_shop, next_payment_date_gmt=gmt(-3))
    await renewed(with_shop, id, -33)
    await renewed(with_shop, id, days, **order)

    assert await outcome(with_shop, story) == await outcome(with_shop, story) == expected
    view = await story.show()
    assert view.dormant and view.cycles == []


async def test_each_renewal_since_the_import_has_its_own_verdict(with_shop):
    weekly = {"billing_period": "week", "next_payment_date_gmt": gmt(-23)}
    story, id = await from_woocommerce(with_shop, **weekly)
    for days in (-23, -9, -8, -2):
        await renewed(with_shop, id, days)
    assert await outcome(with_shop, story) == (3, [["only_in_duely"], ["only_in_old_system"]])


@pytest.mark.parametrize(
    ("status", "differences"), [("active", []), ("cancelled", [["only_in_duely"]])]
)
async def test_the_old_system_has_a_day_to_make_a_renewal(with_shop, status, differences):
    story, id = await from_woocommerce(with_shop, next_payment_date_gmt=gmt(-0.5))
    await in_woocommerce(with_shop, id=id, status=status)
    assert await outcome(with_shop, story) == (0, differences)


async def test_a_refresh_keeps_what_has_been_compared(with_shop):
    weekly = {"billing_period": "week", "next_payment_date_gmt": gmt(-10)}
    story, id = await from_woocommerce(with_shop, **weekly)
    await renewed(with_shop, id, -10, total="50.00")
    await renewed(with_shop, id, -3)
    assert await outcome(with_shop, story) == (1, [["total"]])

    for days in (4, 5):
        await in_woocommerce(with_shop, id=id, **weekly | {"next_payment_date_gmt": gmt(days)})
        assert (await with_shop.import_from("woocommerce", refresh=True)).refreshed
        assert await outcome(with_shop, story) == (1, [["total"]])

    mended = await shadow(with_shop.stack.services, [story.id], since=in_days(-5))
    assert (mended.compared, mended.agreed) == (1, 1)


async def test_a_renewal_that_is_still_to_come_at_a_refresh_is_compared_once(with_shop):
    due = {"next_payment_date_gmt": gmt(-0.1)}
    story, id = await from_woocommerce(with_shop, **due)
    await in_woocommerce(with_shop, id=id, customer_id=1, **due)
    assert (await with_shop.import_from("woocommerce", refresh=True)).refreshed

    await renewed(with_shop, id, 0)
    await in_woocommerce(with_shop, id=id, status="cancelled")

    assert await outcome(with_shop, story) == (1, [])


@pytest.mark.parametrize(("total", "expected"), [(4760, (1, [])), (4800, (0, [["total", "tax"]]))])
async def test_stripes_invoices_are_compared_too(moving, total, expected):
    story = await in_stripe(moving, default_tax_rates=VAT)
    await moving.import_from("stripe")
    invoice = {"id": "in_1", "created": seconds(10), "total": total, "total_excluding_tax": 4000}
    await in_stripe(moving, id=story.id, latest_invoice=invoice | {"status": "paid"})
    assert await outcome(moving, story) == expected


async def test_with_no_system_to_ask_nothing_passes_for_agreement(moving):
    story = await moving.imported()
    with pytest.raises(Refused, match="was found in its old system"):
        await shadow(moving.stack.services, [story.id])


async def test_the_command_prints_its_findings_and_exits_1(moving):
    story = await in_stripe(moving)
    await moving.import_from("stripe")
    invoice = {"id": "in_1", "created": seconds(10), "total": 4100, "status": "paid"}
    await in_stripe(moving, id=story.id, latest_invoice=invoice)

    plain = await run_cli(moving.stack, "shadow", story.id)
    assert plain.status == 1 and "Compared 1 renewal: 0 agreed, 1 differed." in plain.out
    printed = (await run_cli(moving.stack, "shadow", story.id, "--json")).json
    [difference] = printed["differences"]
    assert (printed["compared"], printed["agreed"]) == (1, 0)
    assert (difference["subscription"], difference["duely"]["total"]) == (story.id, "40.00")
    later = await run_cli(moving.stack, "shadow", story.id, "--since", f"{gmt(11)}Z", "--json")
    assert (later.status, later.json["compared"]) == (0, 0)
    async with open_api(moving.stack) as api:
        assert (await api.get("/v1/shadow", params={"subscription": story.id})).json() == printed
