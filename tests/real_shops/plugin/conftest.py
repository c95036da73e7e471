"""These tests change the shop that they run in. docs/woocommerce-plugin.md says what it needs."""

from contextlib import AsyncExitStack
from signal import SIGINT
from uuid import uuid4

import httpx2
import pytest

from duely.settings.shop import ShopSettings
from duely.shops.woocommerce.api import WooCommerceApi
from tests.support import wordpress
from tests.support.api import bearing
from tests.support.processes import running
from tests.support.webhooks import SECRET
from tests.support.wordpress import PASSWORD, Site, Visitor, options, php, switch_subscriptions

_PREPARE = """
activate_plugin('duely/duely.php');
foreach (['cart', 'checkout'] as $page) {
    get_page_by_path("classic-$page") || wp_insert_post([
        'post_type' => 'page', 'post_status' => 'publish', 'post_title' => "Classic $page",
        'post_content' => "[woocommerce_$page]",
    ]);
}
$zone = new WC_Shipping_Zone(0);
if (!$zone->get_shipping_methods()) {
    $flat = ['title' => 'Post', 'tax_status' => 'taxable', 'cost' => '2 + [qty]'];
    $id = $zone->add_shipping_method('flat_rate');
    update_option("woocommerce_flat_rate_{$id}_settings", $flat);
    $free = ['title' => 'Free post', 'requires' => 'min_amount', 'min_amount' => '50'];
    $id = $zone->add_shipping_method('free_shipping');
    update_option("woocommerce_free_shipping_{$id}_settings", $free);
}
as_unschedule_all_actions('', [], 'duely');
wp_insert_user(['user_login' => $staff, 'user_pass' => $password, 'role' => 'administrator']);
"""


@pytest.fixture(scope="package")
async def site(tmp_path_factory, temporal):
    url, key, secret = wordpress.URL, wordpress.KEY, wordpress.SECRET
    if not (url and key and secret and wordpress.PHP):
        pytest.skip("TEST_WOOCOMMERCE_URL, a key or TEST_WOOCOMMERCE_PHP is unset")
    shop = {"kind": "woocommerce", "url": url, "consumer_key": key, "consumer_secret": secret}
    folder, staff = tmp_path_factory.mktemp("plugin"), uuid4().hex
    (folder / "duely.toml").write_text(
        f'temporal_address = "{temporal.client.service_client.config.target_host}"\n[shop]\n'
        + "".join(f'{name} = "{value}"\n' for name, value in shop.items())
        + f'[webhooks.endpoints.shop]\nurl = "{url}/wp-json/duely/v1/events"\nsecret = "{SECRET}"\n'
    )
    await php(_PREPARE, staff=staff, password=PASSWORD)
    async with AsyncExitStack() as exits:
        enter = exits.enter_async_context
        dev = await enter(running(folder, "dev"))
        exits.push_async_callback(dev.stop, SIGINT)
        exits.push_async_callback(switch_subscriptions, on=True)
        web, api_key, sandbox = (dev.ready[name] for name in ("web", "api_key", "sandbox"))
        await enter(
            options(
                duely_url=web,
                duely_key=api_key,
                duely_webhook_secret=SECRET,
                duely_hosted_gateway="stripe",
                duely_feed_cursor=None,
                test_stripe_sandbox=sandbox,
                woocommerce_prices_include_tax="yes",
                woocommerce_tax_display_shop="incl",
                woocommerce_tax_display_cart="incl",
                woocommerce_bacs_settings={"enabled": "yes"},
                woocommerce_cod_settings={"enabled": "yes", "enable_for_virtual": "yes"},
            )
        )
        made = Site(
            rest=await enter(WooCommerceApi(ShopSettings(timeout=60, **shop))),
            duely=await enter(
                httpx2.AsyncClient(base_url=web, headers=bearing(api_key), timeout=90)
            ),
            sandbox=await enter(httpx2.AsyncClient(base_url=sandbox)),
            staff=await enter(Visitor()),
            folder=folder,
        )
        await made.staff.sign_in(staff)
        yield made


@pytest.fixture(scope="module")
async def without_subscriptions(site):
    await switch_subscriptions(on=False)


@pytest.fixture(scope="module")
async def with_subscriptions(site):
    await switch_subscriptions(on=True)


@pytest.fixture
async def buyer(site):
    async with Visitor() as visitor:
        yield visitor


@pytest.fixture(scope="package")
async def card(site):
    """What Stripe's card form would send."""
    if not await php("return defined('TEST_STRIPE_IN_SANDBOX');"):
        pytest.skip("the shop has no Stripe plugin that is led to the sandbox")
    return {
        "payment_method": "stripe",
        "wc-stripe-is-deferred-intent": "1",
        "wc-stripe-payment-method": "pm_card_visa",
    }
