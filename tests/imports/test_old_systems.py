"""Importing over WooCommerce's and Stripe Billing's APIs, and taking over from them."""

import asyncio
import json
from itertools import count
from uuid import uuid4

import pytest

from duely.billing.errors import Refused
from duely.imports.old_system import Lock
from duely.operations.imports import woocommerce_source
from duely.shops.errors import ShopError
from duely.shops.woocommerce.api import WooCommerceApi
from tests.imports.exports import in_days, woo_row
from tests.support.signups import card

WORD = {"old_system_stopped": True}
STOP = {"stop_old_system": True}
STRIPE_KEY = {"authorization": "Bearer sk_test_sandbox"}

_ids = count(50_000)


def gmt(days):
    return f"{in_days(days):%Y-%m-%dT%H:%M:%S}"


async def in_woocommerce(moving, **changes):
    """The subscription of `woo_row`, as the API has it."""
    id = changes.get("id") or next(_ids)
    name = {"first_name": "Zoë", "last_name": "Example", "email": f"shopper{id}@example.com"}
    coffee = {"name": "Coffee", "product_id": 50, "variation_id": 52, "quantity": 2, "sku": ""}
    subscription = {
        "id": id,
        "customer_id": id,
        "billing": name | {"address_1": "10 Example Lane", "postcode": "01067", "country": "US"},
        "total": "48.70",
        "shipping_total": "4.99",
        "shipping_tax": "0.41",
        "line_items": [coffee | {"total": "40.00", "total_tax": "3.30"}],
        "shipping_lines": [
            {"method_title": "Flat rate", "method_id": "flat_rate", "instance_id": 1}
        ],
        "payment_method": "stripe",
        "meta_data": [
            {"key": "_stripe_customer_id", "value": "cus_1"},
            {"key": "_stripe_source_id", "value": "pm_card_visa"},
            {"key": "_subscription_switch_order_ids_cache", "value": []},
        ],
        "next_payment_date_gmt": gmt(10),
    } | changes
    await moving.stack.sandbox.post("/_shop/subscriptions", subscriptions=[subscription])
    return moving.story(f"wc_{id}")


async def from_woocommerce(moving, **changes):
    story = await in_woocommerce(moving, **changes)
    assert (await moving.import_from("woocommerce")).imported == 1
    return story, int(story.id.removeprefix("wc_"))


async def renews_in_the_shop(moving, id):
    async with WooCommerceApi(moving.stack.settings.shop) as api:
        return bool((await api.get(f"/subscriptions/{id}"))["next_payment_date_gmt"])


async def test_the_api_and_the_export_give_the_same_subscription(with_shop):
    due = gmt(10)
    _, id = await from_woocommerce(with_shop, next_payment_date_gmt=due)

    report = await with_shop.import_rows(woo_row(subscription_id=str(id), next_payment_date=due))
    assert (report.unchanged, report.warnings) == (1, [])


async def test_nobodys_word_outweighs_a_shop_that_still_bills(with_shop):
    story, id = await from_woocommerce(with_shop)

    assert await with_shop.verdict(story, **WORD) == "still_billing"
    assert await with_shop.verdict(story, dry_run=True, **STOP) == "activated"
    assert await renews_in_the_shop(with_shop, id)
    assert await with_shop.verdict(story, **STOP) == "activated"
    assert not await renews_in_the_shop(with_shop, id)


async def test_the_shop_keeps_billing_what_duely_cannot_take(with_shop):
    meta = [{"key": "_stripe_customer_id", "value": "cus_missing"}]
    story, id = await from_woocommerce(with_shop, meta_data=meta)

    assert await with_shop.verdict(story, **STOP) == "bad_method"
    assert await renews_in_the_shop(with_shop, id)


@pytest.mark.parametrize(
    "since",
    [
        {"status": "on-hold", "next_payment_date_gmt": gmt(28)},
        {"status": "on-hold", "next_payment_date_gmt": gmt(-2), "last_payment_date_gmt": gmt(-1)},
        {"status": "cancelled", "next_payment_date_gmt": "", "last_payment_date_gmt": gmt(-1)},
    ],
)
async def test_a_renewal_in_the_shop_since_the_import_is_not_charged_again(with_shop, since):
    story, id = await from_woocommerce(with_shop, next_payment_date_gmt=gmt(-2))
    await in_woocommerce(with_shop, id=id, **since)

    assert await with_shop.verdict(story, past_due="charge", **WORD) == "activated"
    assert (await story.show()).next_action_at > in_days(25)
    assert await story.charges() == []


@pytest.mark.parametrize(
    ("since", "verdict"),
    [
        ({"status": "cancelled"}, "cancelled_since"),
        ({"status": "on-hold", "payment_retry_date_gmt": gmt(1)}, "still_billing"),
        ({"billing": {"email": "stranger@example.com"}}, "unconfirmed"),
    ],
)
async def test_what_has_happened_in_the_shop_since_keeps_it_dormant(with_shop, since, verdict):
    story, id = await from_woocommerce(with_shop)
    await in_woocommerce(with_shop, id=id, **since)
    assert await with_shop.verdict(story, **STOP) == verdict


async def test_the_failed_order_behind_a_hold_does_not_pass_for_a_payment(with_shop):
    failed = {"next_payment_date_gmt": gmt(-2), "last_payment_date_gmt": gmt(-1)}
    story, id = await from_woocommerce(with_shop, status="on-hold", **failed)
    cancelled = failed | {"status": "cancelled", "next_payment_date_gmt": ""}
    await in_woocommerce(with_shop, id=id, **cancelled)

    assert await with_shop.verdict(story, **WORD) == "activated"
    assert (await story.show()).status == "on_hold"


async def test_a_refresh_says_what_it_undoes(moving):
    row = woo_row(next_payment_date=in_days(10))
    story = await moving.imported(**row)
    await story.command("set_method", payment_method=card("pm_by_staff"))
    await story.command("cancel")

    report = await moving.import_rows(row | {"billing_first_name": "Zoe"}, refresh=True)

    assert [warning.message for warning in report.warnings] == [
        f"the token that {story.id} had is dropped",
        f"the cancellation of {story.id} is undone",
    ]


async def test_a_shop_that_is_down_confirms_nothing(with_shop):
    story, _ = await from_woocommerce(with_shop, status="on-hold")
    await with_shop.stack.sandbox.post("/_shop/faults", fault="down", call="any")
    assert await with_shop.verdict(story, **WORD) == "shop_error"


async def test_a_shop_that_fails_is_not_waited_for_again_by_the_whole_queue(with_shop, monkeypatch):
    _, id = await from_woocommerce(with_shop)
    monkeypatch.setattr(woocommerce_source, "_READS_AT_ONCE", 1)
    source = woocommerce_source.WooCommerceSubscriptions(with_shop.stack.settings)
    await with_shop.stack.sandbox.post("/_shop/faults", fault="down", call="any")

    queue = (source.standing(str(id)) for _ in range(3))
    answers = await asyncio.gather(*queue, return_exceptions=True)

    assert all(isinstance(answer, ShopError) for answer in answers)
    assert (await source.standing(str(id))).is_billing
    await source.aclose()


async def test_a_test_ledger_stops_nothing_in_a_shop_elsewhere(with_shop, monkeypatch):
    monkeypatch.setattr(woocommerce_source, "_THIS_MACHINE", ())
    source = woocommerce_source.WooCommerceSubscriptions(with_shop.stack.settings)
    with pytest.raises(Refused, match="test ledger"):
        await source.stop("1", Lock(taker="wc_1"))
    await source.aclose()


def seconds(days):
    return int(in_days(days).timestamp())


async def in_stripe(moving, price=None, **changes):
    """Two seats at 20.00 EUR a month, paid for another ten days."""
    recurring = {"interval": "month", "interval_count": 1, "usage_type": "licensed"}
    flat = {"id": "price_1", "billing_scheme": "per_unit", "currency": "eur", "unit_amount": 2000}
    flat |= {"product": {"id": "prod_1", "name": "Seat"}, "recurring": recurring}
    item = {"price": flat | (price or {}), "quantity": 2, "tax_rates": [], "discounts": []}
    item |= {"current_period_start": seconds(-20), "current_period_end": seconds(10)}
    customer = {"id": "cus_1", "email": "ada@example.com", "default_source": None}
    subscription = {
        "id": f"sub_{uuid4().hex[:12]}",
        "currency": "eur",
        "customer": customer | {"invoice_settings": {"default_payment_method": "pm_card_visa"}},
        "items": {"data": [item], "has_more": False},
    } | changes
    form = {"subscription": json.dumps(subscription)}
    http = moving.stack.sandbox.http
    (await http.post("/_stripe/subscriptions", data=form, headers=STRIPE_KEY)).raise_for_status()
    return moving.story(subscription["id"])


def discount(duration, end=None):
    coupon = {"id": "half", "duration": duration, "percent_off": 50, "amount_off": None}
    return [{"id": "di_1", "end": end, "source": {"coupon": coupon}}]


VAT = [{"percentage": 19, "inclusive": False}]
INVOICE = {"id": "in_1", "total": 4840, "total_excluding_tax": 4000}
INVOICE |= {"subtotal": 4000, "subtotal_excluding_tax": 4000}


@pytest.mark.parametrize(
    ("changes", "status", "total"),
    [
        ({"default_tax_rates": VAT, "discounts": discount("forever")}, "active", "23.80"),
        ({"discounts": discount("repeating", seconds(11))}, "active", "20.00"),
        ({"discounts": discount("repeating", seconds(9))}, "active", "40.00"),
        ({"automatic_tax": {"enabled": True}, "latest_invoice": INVOICE}, "active", "48.40"),
        ({"currency": "jpy", "price": {"currency": "jpy"}}, "active", "4000"),
        ({"status": "trialing", "trial_end": seconds(10)}, "trialing", "40.00"),
        ({"pause_collection": {"behavior": "void", "resumes_at": None}}, "paused", "40.00"),
        ({"status": "past_due"}, "past_due", "40.00"),
        ({"status": "unpaid"}, "on_hold", "40.00"),
        ({"status": "canceled", "ended_at": seconds(-1)}, "cancelled", "40.00"),
        ({"price": {"billing_scheme": "tiered", "unit_amount": None}}, None, "None"),
        ({"schedule": "sub_sched_1"}, None, "None"),
    ],
)
async def test_stripe_billings_status_and_price_are_kept_or_refused(moving, changes, status, total):
    story = await in_stripe(moving, **changes)

    rows = (await moving.import_from("stripe", dry_run=True)).rows
    [row] = [row for row in rows if row.id == story.id]
    assert (row.status, str(row.total)) == (status, total)


async def test_nothing_is_charged_until_stripe_billing_has_stopped(moving):
    story = await in_stripe(moving)
    await moving.import_from("stripe")

    assert await moving.verdict(story, **WORD) == "still_billing"
    assert await moving.verdict(story, **STOP) == "activated"
    old = await moving.stack.sandbox.http.get(f"/v1/subscriptions/{story.id}", headers=STRIPE_KEY)
    assert old.json()["cancel_at_period_end"] is True
    assert (await story.show()).next_action_at.timestamp() == old.json()["cancel_at"]
    assert await story.charges() == []


async def test_one_that_stripe_is_still_retrying_is_taken_only_once_cancelled_there(moving):
    story = await in_stripe(moving, status="past_due")
    await moving.import_from("stripe")
    assert await moving.verdict(story, past_due="charge", **STOP, **WORD) == "still_billing"

    await in_stripe(moving, id=story.id, status="canceled", ended_at=seconds(0))
    assert await moving.verdict(story, past_due="charge", **WORD) == "activated"
    await story.shown_when(lambda view: view.cycles and view.cycles[0].status == "paid")
    assert await story.charges() == [(1, "paid")]


@pytest.mark.parametrize(
    "since",
    [
        {"status": "canceled"},
        {
            "cancel_at_period_end": True,
            "pause_collection": {"behavior": "void", "resumes_at": None},
        },
    ],
)
async def test_a_period_that_stripe_collected_before_it_stopped_is_not_charged_again(moving, since):
    story = await in_stripe(moving, status="past_due")
    await moving.import_from("stripe")
    await in_stripe(moving, id=story.id, latest_invoice={"id": "in_1", "status": "paid"}, **since)

    assert await moving.verdict(story, past_due="charge", **WORD) == "activated"
    view = await story.show()
    assert (view.status, view.cycles) == ("active", []) and view.next_action_at > in_days(9)
