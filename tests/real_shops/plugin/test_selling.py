"""The plugin with WooCommerce Subscriptions switched off."""

import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from dateutil.relativedelta import relativedelta

from tests.support.catalogue import plan, unique
from tests.support.servers import eventually
from tests.support.wordpress import (
    ADDRESS,
    TAB,
    duely_down,
    link_to,
    options,
    php,
    run_jobs,
    text_of,
)

pytestmark = pytest.mark.usefixtures("without_subscriptions")

MONTHLY = {"interval": "1 month"}
TRIAL = MONTHLY | {"trial_days": "14", "signup_fee": "5"}
CHECKOUTS = pytest.mark.parametrize("checkout", ["classic_checkout", "block_checkout"])


def spelt(ahead):
    day = datetime.now(UTC) + ahead
    return f"{day:%B} {day.day}, {day.year}"


async def coupon(site, percent):
    body = {"code": uuid4().hex, "discount_type": "percent", "amount": percent}
    return (await site.rest.post("/coupons", body))["code"]


@CHECKOUTS
async def test_a_new_customer_subscribes_renews_pauses_and_cancels(site, buyer, card, checkout):
    await buyer.add(await site.product(terms=MONTHLY))
    order = (await getattr(buyer, checkout)("stripe", card))["order_id"]

    (subscription,) = await site.started(order)
    id, customer = subscription["id"], subscription["customer"]["id"]
    assert re.fullmatch(rf"wc_{order}_\d+", id)
    assert "ending in 4242" in await buyer.read("/my-account/payment-methods/")
    await site.role_becomes(customer, "subscriber")

    assert (await site.renewal_order(subscription))["total"] == "9.99"
    assert await site.money("charges", id) == ["9.99"]

    await buyer.submit(f"{await buyer.portal(id)}/pause", "/pause")
    await site.role_becomes(customer, "customer")
    await site.command(id, "resume")

    action, form = await buyer.form(TAB, id)
    for _ in range(2):
        answer = await buyer.post(action, data=form | {"duely_action": "cancel"})
        assert "is cancelled. It ends on" in text_of(answer.text)
    (ending,) = await site.held_by(customer)
    assert ending["next_payment"] is None


async def test_a_declined_card_and_a_second_try_start_one_subscription(site, buyer, card):
    await buyer.add(await site.product(terms=MONTHLY))
    poor = card | {"wc-stripe-payment-method": "pm_card_visa_chargeDeclinedInsufficientFunds"}
    assert (await buyer.classic_checkout("stripe", poor))["result"] == "failure"

    order = (await buyer.classic_checkout("stripe", card))["order_id"]

    (subscription,) = await site.started(order)
    assert subscription["payment_method"]["token"] == "pm_card_visa"


async def test_each_step_states_the_terms(site, buyer):
    product = await site.product(ships=True, terms=MONTHLY | {"signup_fee": "5"})
    offer = "€9.99 every month. A signup fee of €5.00 is paid once, at checkout."
    total = "Subscription, billed every month"
    date = f"First renewal: {spelt(relativedelta(months=1))}."

    page = await buyer.read(f"/?p={product}")
    assert offer in page
    assert "First renewal: 1 month after your first payment." in page
    assert (
        await buyer.get(f"/?wc-ajax=duely_first_renewal&duely_product={product}")
    ).json() == date

    cart = await buyer.add(product)
    (summary,) = cart["extensions"]["duely"]["subscriptions"]
    assert (summary["title"], summary["total"]) == (total, "€13.56")
    assert cart["totals"]["total_price"] == "1856"
    pages = [await buyer.read(f"/classic-{name}/") for name in ("cart", "checkout")]
    assert all("Subscription: €9.99 every month." in page for page in pages)

    placed = await buyer.classic_checkout("bacs")
    mails = await php(
        """
        $mail = WC()->mailer()->emails['WC_Email_Customer_On_Hold_Order'];
        $mail->object = wc_get_order($order);
        return [$mail->get_content_html(), $mail->get_content_plain()];
        """,
        order=placed["order_id"],
    )
    for text in [*pages, await buyer.read(placed["redirect"]), *map(text_of, mails)]:
        assert re.search(rf"{total}:? €13.56 .*Post at €3.57\. .*€5.00.* {date}", text)


@CHECKOUTS
async def test_a_trial_takes_nothing_and_saves_a_card_on_duelys_page(site, buyer, checkout):
    cart = await buyer.add(await site.product(ships=True, terms=TRIAL))
    assert cart["totals"]["total_price"] == "0"
    assert set(cart["payment_methods"]) == {"bacs", "cod", "duely_hosted"}
    details = cart["extensions"]["duely"]["subscriptions"][0]["details"]
    assert f"First payment: €18.56 on {spelt(timedelta(days=14))}." in details

    placed = await getattr(buyer, checkout)("duely_hosted")
    assert "/checkout/" in placed["redirect"]
    assert (await site.order(placed["order_id"]))["status"] == "on-hold"

    # The buyer wanders off, and comes back through their account.
    (subscription,) = await site.started(placed["order_id"])
    assert "Save a payment method" in await buyer.read(TAB)
    gateway = await buyer.submit(await buyer.portal(subscription["id"]), "/pay")
    await buyer.post(gateway.url, data={"card": "pays"})

    await site.until(f"/orders/{placed['order_id']}", lambda order: order["date_paid"])
    (trial,) = await site.started(placed["order_id"])
    assert (trial["status"], trial["next_payment"]["total"]) == ("trialing", "18.56")
    assert await site.money("charges", trial["id"]) == []


async def test_a_first_period_that_a_coupon_pays_for_is_not_billed(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY | {"payments": "3"}))
    await buyer.store("/cart/apply-coupon", {"code": await coupon(site, "100")})

    (subscription,) = await site.started((await buyer.block_checkout("duely_hosted"))["order_id"])

    first = datetime.fromisoformat(subscription["trial_ends_at"])
    assert first == datetime.fromisoformat(subscription["start_at"]) + relativedelta(months=1)
    assert subscription["cycles"] == []


async def test_only_methods_that_can_renew_are_offered(site, buyer):
    async with options(woocommerce_cheque_settings={"enabled": "yes"}):
        plain = await buyer.add(await site.product())
        renewing = await buyer.add(await site.product(terms=MONTHLY))

    assert "duely_hosted" not in plain["payment_methods"]
    assert set(renewing["payment_methods"]) - {"stripe"} == {"bacs", "cheque", "cod"}
    assert (await buyer.block_checkout("duely_hosted"))["redirect"] is None


async def test_each_variation_has_its_own_terms_as_they_were_at_checkout(site, buyer):
    options = ["Monthly", "Yearly", "Sample"]
    attribute = {"name": "Plan", "variation": True, "options": options}
    product = await site.product("", terms=MONTHLY, type="variable", attributes=[attribute])
    for option, interval in zip(options, ["", "1 year", "once"], strict=True):
        variation = {
            "regular_price": "20",
            "virtual": True,
            "attributes": [{"name": "Plan", "option": option}],
            "meta_data": [{"key": "duely_interval", "value": interval}],
        }
        await buyer.add((await site.rest.post(f"/products/{product}/variations", variation))["id"])
    order = (await buyer.block_checkout("bacs"))["order_id"]
    later = {"meta_data": [{"key": "duely_interval", "value": "1 day"}]}
    await site.rest.put(f"/products/{product}", later)

    for status in ("processing", "completed"):
        await site.mark(order, status)

    started = await site.started(order, 2)
    assert [(each["interval"], each["lines"][0]["options"]) for each in started] == [
        ("1 month", {"Plan": "Monthly"}),
        ("1 year", {"Plan": "Yearly"}),
    ]
    assert started[0]["payment_method"]["by"] == "transfer"


async def test_an_order_from_before_a_product_renewed_starts_nothing(site, buyer):
    product = await site.product()
    await buyer.add(product)
    order = (await buyer.classic_checkout("bacs"))["order_id"]
    terms = {"meta_data": [{"key": "duely_interval", "value": "1 month"}]}
    await site.rest.put(f"/products/{product}", terms)

    await site.mark(order, "completed")

    await run_jobs("duely_sign_up")
    assert await site.held_by(f"guest_{order}") == []
    assert f"sign it up by hand as wc_{order}_" in await site.staff.read("/wp-admin/profile.php")


async def test_a_trial_paid_by_transfer_has_tax_added_where_prices_lack_it(site, buyer):
    async with options(woocommerce_prices_include_tax="no"):
        await buyer.add(await site.product(ships=True, terms=TRIAL))
        placed = await buyer.classic_checkout("bacs")

    (trial,) = await site.started(placed["order_id"])

    assert (trial["status"], trial["next_payment"]["total"]) == ("trialing", "21.41")
    assert "First payment: €21.41" in await buyer.read(placed["redirect"])


async def test_a_mixed_cart_makes_one_subscription_for_each_schedule(site, buyer, card):
    await buyer.add(await site.product(ships=True, terms=MONTHLY | {"signup_fee": "5"}), 2)
    await buyer.add(await site.product("7.49", ships=True, terms=MONTHLY, tax_class="reduced-rate"))
    await buyer.add(await site.product("60", ships=True, terms={"interval": "1 year"}))
    await buyer.add(await site.product("3", terms=TRIAL))
    await buyer.store("/cart/apply-coupon", {"code": await coupon(site, "10")})

    order = await site.order((await buyer.block_checkout("stripe", card))["order_id"])

    monthly, yearly, trial = await site.started(order["id"], 3)
    # Its three items alone do not reach free shipping, whatever the cart did.
    assert monthly["next_payment"]["total"] == "33.42"
    assert monthly["shipping"]["product_id"].startswith("flat_rate:")
    assert trial["next_payment"]["total"] == "8.00"
    first = [each["cycles"][0] for each in (monthly, yearly)]
    assert f"{sum(float(cycle['total']) for cycle in first):.2f}" == order["total"]
    taxes = (float(line["tax"]) for cycle in first for line in cycle["lines"])
    assert f"{sum(taxes):.2f}" == order["total_tax"]
    charged = [*order["line_items"][:2], *order["fee_lines"]]
    assert [line["total"] for line in first[0]["lines"] if line["kind"] != "shipping"] == [
        f"{float(line['total']) + float(line['total_tax']):.2f}" for line in charged
    ]


async def test_duely_refunds_its_part_of_checkouts_payment(site, buyer, card):
    await buyer.add(await site.product(terms=MONTHLY))
    await buyer.add(await site.product("12"))
    (subscription,) = await site.started((await buyer.classic_checkout("stripe", card))["order_id"])

    await site.command(subscription["id"], "refund", cycle=1)

    async def refunded():
        return [row["amount"] for row in (await site.sandbox.get("/_refunds")).json()]

    assert await eventually(refunded) == ["9.99"]


async def test_a_changed_address_goes_both_ways_with_its_tax(site, buyer):
    await buyer.add(await site.product(ships=True, terms=MONTHLY))
    (subscription,) = await site.started((await buyer.block_checkout("cod"))["order_id"])
    id, form = subscription["id"], "/my-account/edit-address/shipping/"
    await buyer.page(TAB)
    moved = ADDRESS | {"country": "US", "state": "CA", "postcode": "94000", "city": "Sampleton"}
    fields = {f"shipping_{name}": value for name, value in moved.items()}

    await buyer.submit(form, "edit_address", **fields, duely_leave_subscriptions="1")
    assert (await site.show(id))["shipping_address"]["city"] == "Berlin"

    await buyer.submit(form, "edit_address", **fields)
    shown = await site.show(id)
    assert shown["shipping_address"]["city"] == "Sampleton"
    assert (shown["lines"][0]["tax_rate"], shown["shipping"]["tax_rate"]) == ("8.25", "8.25")

    back = {"country": "DE", "region": "", "postcode": "20095", "city": "Hamburg"}
    await buyer.submit(f"{await buyer.portal(id)}/address?which=shipping", "/address", **back)
    account = f"/customers/{subscription['customer']['id']}"
    await site.until(account, lambda customer: customer["shipping"]["city"] == "Hamburg")
    assert (await site.show(id))["lines"][0]["tax_rate"] == "19"


async def test_nobody_else_can_open_or_cancel_a_subscription(site, buyer):
    product = await site.product(terms=MONTHLY)
    await site.staff.add(product)
    (theirs,) = await site.started((await site.staff.block_checkout("cod"))["order_id"])
    await buyer.add(product)
    (own,) = await site.started((await buyer.block_checkout("cod"))["order_id"])

    for change in ({"duely_subscription": theirs["id"]}, {"_wpnonce": "stale"}):
        answer = await buyer.submit(TAB, own["id"], duely_action="cancel", **change)
        assert "nothing was done" in text_of(answer.text)

    assert [(await site.show(each["id"]))["cancel_at"] for each in (own, theirs)] == [None, None]
    await site.staff.page(TAB)
    roles = await php("return get_userdata($id)->roles;", id=theirs["customer"]["id"])
    assert roles == ["administrator"]


async def test_no_page_breaks_without_settings(site, buyer):
    product = await site.product(terms=MONTHLY)
    async with options(duely_url=None, duely_key=None):
        await buyer.add(product)
        assert "not set up for subscriptions" in (await buyer.block_checkout("cod"))["message"]
        for url in (f"/?p={product}", "/shop/", "/cart/", "/checkout/", "/classic-checkout/"):
            await buyer.page(url)
        for url in ("/my-account/", TAB):
            await site.staff.page(url)
        assert link_to("tab=duely", await site.staff.page("/wp-admin/profile.php"))


async def test_a_cancellation_outlasts_an_outage(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    (subscription,) = await site.started((await buyer.block_checkout("cod"))["order_id"])
    await buyer.page(TAB)

    async with duely_down():
        answer = await buyer.submit(TAB, subscription["id"], duely_action="cancel")
        assert "The cancellation is recorded" in text_of(answer.text)
        await run_jobs("duely_cancel")

    assert await run_jobs("duely_cancel") == []
    assert (await site.show(subscription["id"]))["cancel_at"]


async def test_a_new_e_mail_address_reaches_duely(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    (subscription,) = await site.started((await buyer.block_checkout("cod"))["order_id"])
    await buyer.page(TAB)

    new = f"new.{buyer.email}"
    await buyer.submit("/my-account/edit-account/", "save_account_details", account_email=new)

    assert (await site.show(subscription["id"]))["customer"]["email"] == new


@pytest.fixture
async def held(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    (subscription,) = await site.started((await buyer.block_checkout("cod"))["order_id"])
    return subscription


async def test_duely_decides_whether_a_customer_may_cancel(site, buyer, held):
    prices = [{"currency": "EUR", "amount": "5.00"}]
    bound = plan(unique("bound"), prices=prices, customer_commands=["update"])
    await site.duely.post("/v1/catalogue", json={"plans": [bound]})
    id = await site.sign_up_beside(held, plan=bound["id"])

    answer = await buyer.submit(TAB, id, duely_action="cancel")
    assert "Customers may not cancel here" in text_of(answer.text)

    async with duely_down():
        await buyer.submit(TAB, id, duely_action="cancel")
    (mail,) = await run_jobs("duely_cancel")
    assert "Customers may not cancel here" in mail
    assert (await site.show(id))["cancel_at"] is None


async def test_staff_hear_of_a_cancellation_that_waits_or_comes_too_late(site, buyer, held):
    await buyer.page(TAB)
    async with duely_down():
        await buyer.submit(TAB, held["id"], duely_action="cancel")
        mails = [mail for _ in range(4) for mail in await run_jobs("duely_cancel")]
    assert ["has not reached Duely" in mail for mail in mails] == [True]
    await site.command(held["id"], "renew-now", cycle=2)

    (mail,) = await run_jobs("duely_cancel")

    assert "Cycle 2 was billed" in mail
    assert (await site.show(held["id"]))["next_payment"] is None


async def test_a_subscription_stays_in_the_account_under_another_e_mail_address(site, buyer, held):
    lines = [{"name": "Club", "unit_price": "5.00"}]
    id = await site.sign_up_beside(held, interval="1 month", lines=lines)
    assert id in await buyer.page(TAB)

    await site.command(id, "update", email=f"new.{buyer.email}")

    assert id in await buyer.page(TAB)


async def test_the_hosted_page_cannot_pay_for_an_order_that_costs_something(site, buyer):
    await buyer.add(await site.product(terms=TRIAL))
    free = (await buyer.classic_checkout("duely_hosted"))["order_id"]
    await buyer.add(await site.product("60", terms=MONTHLY))

    answer = await buyer.classic_checkout("duely_hosted", query=f"&order-pay={free}")

    assert answer["result"] == "failure"


async def test_a_failed_order_that_is_placed_again_later_starts_then(site, buyer):
    await buyer.add(await site.product(terms=MONTHLY))
    order = (await buyer.classic_checkout("bacs"))["order_id"]
    pay = await php(
        """
        $order = wc_get_order($id);
        $order->set_date_created(strtotime('-40 days'));
        $order->update_status('failed');
        return $order->get_checkout_payment_url();
        """,
        id=order,
    )
    before = datetime.now(UTC).replace(microsecond=0)

    await buyer.submit(pay, "woocommerce-pay-nonce", payment_method="cod")

    (subscription,) = await site.started(order)
    assert datetime.fromisoformat(subscription["start_at"]) >= before
