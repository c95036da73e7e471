"""What staff see and do in the shop's admin."""

import asyncio
import re
from uuid import uuid4

import pytest

from tests.support.servers import eventually
from tests.support.wordpress import (
    PASSWORD,
    duely_down,
    link_to,
    options,
    php,
    run_jobs,
    text_of,
)

pytestmark = pytest.mark.usefixtures("without_subscriptions")

MONTHLY = {"interval": "1 month"}
SETTINGS = "/wp-admin/admin.php?page=wc-settings&tab=duely"


def edit(order):
    """With HPOS, WooCommerce leads on from there."""
    return f"/wp-admin/post.php?action=edit&post={order}"


async def notice_about(site, order):
    page = await site.staff.page("/wp-admin/profile.php")
    notices = re.findall(r'<div class="[^"]*duely-attention.*?</div>', page)
    return next((notice for notice in notices if f"Order {order}<" in notice), "")


async def refund_button(site, order):
    """Presses it on the page as it is now, however often."""
    page = await site.staff.page(edit(order))
    assert "via Duely</button>" in page
    fields = {
        "action": "woocommerce_refund_line_items",
        "security": re.search(r'"order_item_nonce":"(\w+)"', page)[1],
        "refunded_amount": re.search(r'name="refunded_amount" value="([^"]*)"', page)[1],
        "order_id": order,
        "api_refund": "true",
    } | {f"line_item_{name}": "{}" for name in ("qtys", "totals", "tax_totals")}

    async def press(amount):
        sent = fields | {"refund_amount": amount}
        answer = (await site.staff.post("/wp-admin/admin-ajax.php", data=sent)).json()
        return "done" if answer["success"] else answer["data"]["error"]

    return press


@pytest.fixture
async def renewal(site, buyer, card):
    await buyer.add(await site.product(terms=MONTHLY))
    (subscription,) = await site.started((await buyer.block_checkout("stripe", card))["order_id"])
    return subscription["id"], (await site.renewal_order(subscription))["id"]


async def test_the_refund_button_moves_the_money_once(site, renewal):
    subscription, order = renewal
    press = await refund_button(site, order)

    assert (await asyncio.gather(press("3.00"), press("3.00"))).count("done") == 1
    assert await press("3.00") != "done"
    assert await (await refund_button(site, order))("3.00") == "done"

    async def both_sent():
        return await site.money("refunds", subscription) == ["3.00", "3.00"]

    await eventually(both_sent)
    assert [refund["total"] for refund in (await site.order(order))["refunds"]] == ["-3.00"] * 2


async def test_a_refund_whose_answer_was_lost_is_not_made_again(site, renewal):
    subscription, order = renewal
    outcomes = await php(
        """
        $refund = fn () => wc_refund_payment(wc_get_order($order), '2.00');
        add_filter('http_response', $lose = fn () => new WP_Error('lost', 'timed out'));
        $first = $refund()->get_error_message();
        remove_filter('http_response', $lose);
        return [$first, $refund()];
        """,
        order=order,
    )

    assert "not known whether" in outcomes[0]
    assert outcomes[1] is True
    assert len((await site.show(subscription))["cycles"][1]["refunds"]) == 1


async def test_a_signup_that_waits_for_duely_is_shown_and_made_later(site, buyer):
    # No quote for it has been kept.
    product = await site.product(terms=MONTHLY, name=uuid4().hex)

    async with duely_down():
        await buyer.add(product)
        assert "1 month after your first payment" in await buyer.read("/classic-checkout/")
        order = (await buyer.classic_checkout("cod"))["order_id"]
        await run_jobs("duely_sign_up")
        assert "It will be tried again" in await notice_about(site, order)
    await run_jobs("duely_sign_up")

    assert len(await site.started(order)) == 1
    assert await notice_about(site, order) == ""


async def test_a_signup_that_cannot_start_waits_for_staff(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    order = (await buyer.block_checkout("bacs"))["order_id"]
    await site.rest.put(f"/orders/{order}", {"payment_method": "other", "status": "processing"})
    await run_jobs("duely_sign_up")

    notice = await notice_about(site, order)
    assert "will not renew" in notice
    await site.rest.put(f"/orders/{order}", {"payment_method": "bacs"})
    for _ in range(2):
        page = await site.staff.page(link_to("answer=retry", notice))

    (subscription,) = await site.started(order)
    assert link_to(f"/console/subscriptions/{subscription['id']}", page)
    assert await notice_about(site, order) == ""


async def test_refunding_checkouts_order_in_full_asks_about_the_subscription(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    order = (await buyer.block_checkout("cod"))["order_id"]
    (subscription,) = await site.started(order)
    await run_jobs("duely_sign_up")

    await site.rest.post(f"/orders/{order}/refunds", {"amount": "9.99", "api_refund": False})

    notice = await notice_about(site, order)
    assert "refunded in full, but its subscription goes on renewing" in notice
    await buyer.get(link_to("answer=cancel", notice))
    assert (await site.show(subscription["id"]))["status"] == "active"
    await site.staff.page(link_to("answer=cancel", notice))
    assert (await site.show(subscription["id"]))["status"] == "cancelled"
    assert await notice_about(site, order) == ""


async def test_the_panel_sets_terms_and_names_what_is_wrong(site, buyer):
    product = await site.product()
    url, field = (
        f"/wp-admin/post.php?action=edit&post={product}",
        f"duely[{product}][duely_interval]",
    )

    saved = await site.staff.submit(url, field, **{field: "monthly", "product-type": "simple"})
    assert "The interval must be a count of days" in text_of(saved.text)
    assert (await buyer.add(product))["code"] == "woocommerce_rest_product_not_purchasable"

    await site.staff.submit(url, field, **{field: "3 Months", "product-type": "simple"})
    assert "€9.99 every 3 months" in await buyer.read(f"/?p={product}")


async def test_a_product_that_subscriptions_left_is_sold_only_once_converted(site, buyer):
    attribute = {"name": "Plan", "variation": True, "options": ["Yearly"]}
    product = await site.product("", terms=MONTHLY, type="variable", attributes=[attribute])
    yearly = {
        "regular_price": "90",
        "attributes": [{"name": "Plan", "option": "Yearly"}],
        "meta_data": [{"key": "_subscription_period", "value": "year"}],
    }
    variation = (await site.rest.post(f"/products/{product}/variations", yearly))["id"]
    await php("wp_set_object_terms($id, 'variable-subscription', 'product_type');", id=product)
    await site.rest.put(f"/products/{product}", {"name": "Renamed"})
    assert ["items" in await buyer.add(each) for each in (product, variation)] == [False, False]

    panel = await site.staff.page(f"/wp-admin/post.php?action=edit&post={product}")
    await site.staff.page(link_to("action=duely_convert", panel))

    (summary,) = (await buyer.add(variation))["extensions"]["duely"]["subscriptions"]
    assert summary["title"] == "Subscription, billed every year"


async def test_the_settings_page_tests_the_connection_and_keeps_its_secrets(site):
    key = site.duely.headers["authorization"].split()[1]
    async with options(duely_key="wrong"):
        assert "Not connected" in await site.staff.read(SETTINGS)
        await site.staff.submit(SETTINGS, "duely_url", save="1", duely_key=key)
        saved = await site.staff.submit(SETTINGS, "duely_url", save="1")

    assert "Connected: Duely answers" in text_of(saved.text)
    assert key not in saved.text


async def test_an_unsigned_event_is_turned_away(site, buyer):
    answer = await buyer.post("/wp-json/duely/v1/events", json={"type": "subscription.active"})

    assert answer.status_code == 401


async def test_refunds_of_a_manual_checkout_reach_the_books_once(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    await buyer.add(await site.product("12"))
    order = await site.order((await buyer.block_checkout("cod"))["order_id"])
    (subscription,) = await site.started(order["id"])
    await run_jobs("duely_sign_up")
    club, mug = (line["id"] for line in order["line_items"])

    async def booked_after(amount, *lines):
        items = [{"id": line, "refund_total": amount} for line in lines]
        body = {"amount": str(amount), "line_items": items, "api_refund": False}
        await site.rest.post(f"/orders/{order['id']}/refunds", body)
        await run_jobs("duely_book_refunds")
        refunds = (await site.show(subscription["id"]))["cycles"][0]["refunds"]
        return [refund["amount"] for refund in refunds]

    assert await booked_after(2, club) == ["2.00"]
    assert await booked_after(5, mug) == ["2.00"]
    assert await booked_after(14.99) == ["2.00", "7.99"]


async def test_an_order_in_a_status_of_the_shops_own_still_starts(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    async with duely_down():
        order = (await buyer.block_checkout("cod"))["order_id"]
    await php(
        """
        register_post_status('wc-shipped');
        add_filter('wc_order_statuses', fn ($all) => $all + ['wc-shipped' => 'Shipped']);
        wc_get_order($id)->update_status('shipped');
        """,
        id=order,
    )

    await run_jobs("duely_sign_up")

    assert len(await site.held_by((await site.order(order))["customer_id"])) == 1


async def test_an_order_that_is_made_without_checkout_is_put_before_staff(site):
    lines = [{"product_id": await site.product(terms=MONTHLY)}]
    order = await site.rest.post("/orders", {"line_items": lines, "set_paid": True})

    await run_jobs("duely_sign_up")

    notice = await notice_about(site, order["id"])
    assert "sign it up by hand" in notice
    await site.staff.page(link_to("answer=dismiss", notice))
    assert await notice_about(site, order["id"]) == ""


async def test_a_renewals_order_is_not_taken_for_a_sale(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    (subscription,) = await site.started((await buyer.block_checkout("cod"))["order_id"])
    await site.command(subscription["id"], "renew-now", cycle=2)
    await site.command(subscription["id"], "mark-paid", cycle=2)
    path = f"/orders?customer={subscription['customer']['id']}"
    orders = await site.until(path, lambda rows: len(rows) == 2 and rows[0]["date_paid"])

    await run_jobs("duely_sign_up")

    assert await notice_about(site, orders[0]["id"]) == ""


async def test_a_shop_manager_cannot_send_the_key_elsewhere(site, buyer):
    await php(
        "get_userdata(wp_create_user($name, $password))->set_role('shop_manager');",
        name=buyer.email,
        password=PASSWORD,
    )
    await buyer.sign_in(buyer.email)
    _, form = await buyer.form("/wp-admin/admin.php?page=wc-settings&tab=tax", "_wpnonce")
    url = await php("return get_option('duely_url');")

    async with options(duely_url=url):
        await buyer.post(SETTINGS, data=form | {"save": "1", "duely_url": f"{url}/elsewhere"})
        assert await php("return get_option('duely_url');") == url
