"""The plugin beside WooCommerce Subscriptions."""

import asyncio

import pytest

from tests.support.servers import BIN, eventually
from tests.support.wordpress import (
    ADDRESS,
    PASSWORD,
    TAB,
    duely_down,
    link_to,
    options,
    php,
    run_jobs,
    text_of,
)

pytestmark = pytest.mark.usefixtures("with_subscriptions")

_OLD_PRODUCT = """
$product = new WC_Product_Subscription();
$product->set_props(['name' => 'Old club', 'regular_price' => '10', 'virtual' => true]);
foreach ($meta + ['_subscription_price' => '10', '_subscription_period' => 'month',
    '_subscription_period_interval' => '1'] as $key => $value) {
    $product->update_meta_data($key, $value);
}
return $product->save();
"""
_OLD_SUBSCRIPTION = """
$user = email_exists($email) ?: wc_create_new_customer($email, '', $password);
$old = wcs_create_subscription([
    'customer_id' => $user, 'billing_period' => 'month', 'billing_interval' => 1,
    'start_date' => gmdate('Y-m-d H:i:s', strtotime('-10 days')),
]);
$old->set_address($address + ['email' => $email]);
$old->add_product(wc_get_product($product));
$old->set_payment_method('bacs');
$old->calculate_totals();
$old->update_dates(['next_payment' => gmdate('Y-m-d H:i:s', strtotime('+20 days'))]);
$old->update_status('active');
return [$user, $old->get_id()];
"""
_STANDING = """
$old = wcs_get_subscription($number);
return [$old->get_status(), $old->get_time('next_payment'), count($old->get_related_orders())];
"""


@pytest.fixture(scope="module")
async def old_product(with_subscriptions):
    return await php(_OLD_PRODUCT, meta={})


@pytest.fixture
async def old(site, buyer, old_product):
    """One of the signed-in buyer's, in Subscriptions."""
    return await subscribe(site, buyer, old_product)


class Old:
    def __init__(self, site, user, number):
        self.site, self.user, self.number, self.id = site, user, number, f"wc_{number}"
        self.page = f"/my-account/view-subscription/{number}/"

    async def php(self, code):
        return await php(f"$old = wcs_get_subscription($number); {code}", number=self.number)

    async def standing(self):
        return await php(_STANDING, number=self.number)

    async def imported(self):
        """It is in Duely and dormant, with a card that pays."""
        email = (await self.site.rest.get(f"/customers/{self.user}"))["email"]
        due = (await self.site.rest.get(f"/subscriptions/{self.number}"))["next_payment_date_gmt"]
        row = {
            "id": self.id,
            "source": f"woocommerce/{self.number}" if self.is_known else "",
            "customer_id": str(self.user),
            "email": email,
            "currency": "EUR",
            "interval": "1 month",
            "item": "Old club",
            "unit_price": "10.00",
            "gateway": "manual",
            "next_due_at": due,
        }
        file = self.site.folder / f"{self.id}.csv"
        file.write_text(f"{','.join(row)}\n{','.join(row.values())}\n")
        run = await asyncio.create_subprocess_exec(BIN / "duely", "import", file, cwd=file.parent)
        assert await run.wait() == 0

    async def taken_over(self):
        self.is_known = True
        await self.imported()
        await self.site.command(self.id, "activate", old_system="stop")

    async def left_on_hold(self):
        """As 0.1.0 did it. Without a source, today's Duely does not mend that."""
        self.is_known = False
        await self.imported()
        await self.site.rest.put(f"/subscriptions/{self.number}", {"status": "on-hold"})


async def subscribe(site, buyer, product):
    variables = {"email": buyer.email, "password": PASSWORD, "address": ADDRESS}
    made = Old(site, *await php(_OLD_SUBSCRIPTION, product=product, **variables))
    if "customer-logout" not in await buyer.page("/my-account/"):
        await buyer.sign_in(buyer.email)
    return made


async def test_links_from_before_the_takeover_bill_nothing_and_cancel_in_duely(site, buyer, old):
    async with options(woocommerce_subscriptions_enable_early_renewal="yes"):
        before = await buyer.page(old.page)
        await buyer.get(link_to("subscription_renewal_early", before))
        assert (await buyer.store("/cart"))["items_count"] == 1
        await old.taken_over()

        assert "managed under Subscriptions" in (await buyer.block_checkout("bacs"))["message"]
        (item,) = (await buyer.store("/cart"))["items"]
        await buyer.store("/cart/remove-item", {"key": item["key"]})
        await buyer.get(link_to("subscription_renewal_early", before))
        assert (await buyer.store("/cart"))["items"] == []

    page = await buyer.get(old.page)
    assert page.url.path == TAB
    assert "Old club every month Active €10.00" in text_of(page.text)
    assert await old.standing() == ["active", 0, 0]

    for _ in range(2):
        answer = await buyer.get(link_to("change_subscription_to=cancelled", before))
        assert "is cancelled. It ends on" in text_of(answer.text)
    assert (await site.show(old.id))["cancel_at"]


async def test_one_that_was_left_on_hold_is_locked_without_any_event(site, buyer, old):
    await old.left_on_hold()
    await site.role_becomes(old.user, "customer")
    reactivate = link_to("change_subscription_to=active", await buyer.page(old.page))
    pay = await old.php(
        "$order = wcs_create_renewal_order($old); $order->update_status('failed');"
        "return $order->get_checkout_payment_url();"
    )

    async with options(duely_webhook_secret=None):
        await site.command(old.id, "activate", old_system="stopped")
        async with duely_down():
            assert "cannot be changed just now" in await buyer.read(reactivate)
        assert "Nothing was changed" in await buyer.read(pay)
        await run_jobs("duely_catch_up")
        await site.role_becomes(old.user, "subscriber")

    async with duely_down():
        assert "Nothing was changed" in await buyer.read(reactivate)
    assert (await old.standing())[0] == "on-hold"


async def test_neither_staff_nor_a_stray_job_can_renew_it(site, old):
    await old.left_on_hold()
    await site.command(old.id, "activate", old_system="stopped")

    refusal = await old.php("""
        $old->update_status('active');
        try { do_action('woocommerce_scheduled_subscription_payment', $number); }
        catch (RuntimeException $error) { return $error->getMessage(); }
    """)

    assert refusal == f"Not renewed, because Duely bills it as {old.id}."
    assert await old.standing() == ["active", 0, 0]
    edit = f"/wp-admin/admin.php?page=wc-orders--shop_subscription&action=edit&id={old.number}"
    page = await site.staff.page(edit)
    assert "wcs_process_renewal" not in page
    assert link_to(f"/console/subscriptions/{old.id}", page)


async def test_one_that_is_handed_back_renews_in_subscriptions_again(site, old):
    await old.taken_over()
    unmarked = [{"key": "_duely_took_over", "value": None}]
    back = {"next_payment_date": "2099-01-01 09:00:00", "meta_data": unmarked}
    await site.rest.put(f"/subscriptions/{old.number}", back)

    await old.php("""
        do_action('woocommerce_scheduled_subscription_payment', $number);
        wcs_get_subscription($number)->get_last_order('all')->payment_complete();
    """)

    status, next_payment, orders = await old.standing()
    assert (status, next_payment > 0, orders) == ("active", True, 1)


async def test_the_role_follows_all_of_a_customers_subscriptions(site, buyer, old, old_product):
    await old.taken_over()
    await site.command(old.id, "pause")
    await site.role_becomes(old.user, "customer")
    await site.command(old.id, "resume")
    await site.role_becomes(old.user, "subscriber")

    other = await subscribe(site, buyer, old_product)
    await site.command(old.id, "pause")
    tab = await buyer.page(TAB)
    assert "Paused" in text_of(tab)
    assert (bool(link_to(other.page, tab)), link_to(old.page, tab)) == (True, None)
    await site.role_becomes(old.user, "subscriber")

    await other.php("$old->update_status('cancelled');")
    await run_jobs("duely_refresh_subscriber")
    await site.role_becomes(old.user, "customer")


async def test_subscriptions_cannot_take_the_role_that_duely_gives(site, buyer, old):
    await buyer.add(await site.product(terms={"interval": "1 month"}))
    await site.started((await buyer.block_checkout("cod"))["order_id"])
    await buyer.page(TAB)

    roles = await old.php("$old->update_status('cancelled'); return $old->get_user()->roles;")

    assert list(roles) == ["subscriber"]


async def test_one_checkout_starts_one_subscription(site, buyer):
    await buyer.add(await php(_OLD_PRODUCT, meta={"duely_interval": "1 month"}))

    order = (await buyer.classic_checkout("cod"))["order_id"]

    assert len(await site.started(order)) == 1
    assert await site.rest.get("/subscriptions", {"parent": order}) == []


async def test_a_converted_product_keeps_its_terms_and_its_old_subscribers(site, buyer):
    terms = {"period": "week", "period_interval": "2", "length": "12", "sign_up_fee": "5"}
    terms |= {"trial_length": "1", "trial_period": "month"}
    product = await php(_OLD_PRODUCT, meta={f"_subscription_{k}": v for k, v in terms.items()})
    old = await subscribe(site, buyer, product)

    panel = await site.staff.page(f"/wp-admin/post.php?action=edit&post={product}")
    result = await site.staff.read(link_to("action=duely_convert", panel))

    assert "Converted. The trial now counts 30 days" in result
    assert (
        "Free for 30 days. Then €10.00 every 2 weeks. A signup fee of €5.00 is billed with the"
        " first payment, after the trial. Ends after 6 payments."
    ) in await buyer.read(f"/?p={product}")

    pay = await old.php(
        "return WC_Subscriptions_Manager::process_renewal($number, 'active', '')"
        "->get_checkout_payment_url();"
    )
    await buyer.get(pay)
    order = await site.order((await buyer.classic_checkout("cod"))["order_id"])
    assert order["total"] == "10.00"

    async def is_active_again():
        return (await old.standing())[0] == "active"

    await eventually(is_active_again)
    await run_jobs("duely_sign_up")
    assert await site.held_by(old.user) == []


@pytest.mark.parametrize("tidy_up", ["$old->delete();", "$old->update_status('cancelled');"])
async def test_tidying_an_old_subscription_away_cancels_nothing_in_duely(site, old, tidy_up):
    await old.taken_over()

    await old.php(tidy_up)

    assert (await site.show(old.id))["cancel_at"] is None
