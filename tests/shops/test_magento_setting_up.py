"""Magento's permissions, websites and cron job, which only the sandbox lets a test change."""

import pytest

from duely.operations.shop.shop_status import check_shop
from duely.shops.errors import ShopDenied, ShopRefused
from tests.support.magento import back_office_of
from tests.support.shops import settled, with_shop


@pytest.fixture
async def deny(magento):
    async def deny(*permissions):
        denied = [f"Magento_{permission}" for permission in permissions]
        await magento.sandbox.post("/_shop/magento/integration", denied=denied)

    yield deny
    await deny()


def two_boxes(product):
    return [{"name": "Box", "unit_price": "20.00", "quantity": 2, "ships": True} | product]


@pytest.mark.parametrize(
    ("permission", "named"),
    [
        ("Customer::customer", "Customers"),
        ("Catalog::products", "Inventory > Products"),
        ("Backend::store", "All Stores"),
        ("Sales::actions_view", "Actions > View"),
        ("Sales::create", "Actions > Create"),
        ("Sales::cancel", "Actions > Cancel"),
        ("Sales::invoice", "Actions > Invoice"),
        ("Sales::creditmemo", "Actions > Credit Memos"),
        ("Sales::sales_creditmemo", "Operations > Credit Memos"),
    ],
)
async def test_check_names_a_missing_permission(magento, deny, permission, named):
    await deny(permission)

    with pytest.raises(ShopDenied, match=f"lacks these permissions: [^;]*{named}$"):
        await check_shop(magento.services)


async def test_check_needs_no_customers_where_none_is_linked_and_writes_nothing(magento, deny):
    await deny("Customer::customer")
    before = await magento.sandbox.get("/_shop/orders")

    async with with_shop(magento, "magento", link_customers=False) as stack:
        assert "takes orders in EUR only" in await check_shop(stack.services)

    assert await magento.sandbox.get("/_shop/orders") == before


async def test_an_order_goes_in_without_the_products_permission(magento, deny):
    await deny("Catalog::products")

    story = await magento.subscribe(lines=two_boxes({"product_id": "77", "sku": "box"}))

    (order,) = await settled(story, "paid")
    assert [(item["product_id"], item["sku"]) for item in order["order"]["items"]] == [(77, "box")]


async def test_the_customer_can_reorder(magento):
    story = await magento.subscribe(signup_fee={"name": "Signup", "unit_price": "5.00"})

    (order,) = await settled(story, "paid")

    assert order["can_reorder"]


async def test_check_is_quiet_about_stock_once_cron_has_reserved_it(magento, deny):
    async with back_office_of(magento) as office:
        counted, endless = await office.new_product(), await office.new_product(manage_stock=False)
    await settled(await magento.subscribe(lines=two_boxes(counted) + two_boxes(endless)), "paid")
    assert "inventory:reservation:create-compensations" in await check_shop(magento.services)

    await magento.sandbox.post("/_shop/magento/cron")
    assert (await check_shop(magento.services)).endswith("in EUR only")

    await deny("InventorySalesApi::stock")
    assert "Salable quantities were not checked" in await check_shop(magento.services)


async def test_a_website_in_another_currency_gives_the_rate_for_reports_over_all(own_stack):
    async with (
        own_stack(with_worker=False) as plain,
        with_shop(plain, "magento", store_code="us", store_id=2) as stack,
        stack.worker(),
    ):
        (order,) = await settled(await stack.subscribe(currency="USD"), "paid")

    names = ("base_currency_code", "global_currency_code", "base_to_global_rate")
    assert [order["order"][name] for name in names] == ["USD", "EUR", "0.8000"]


async def test_check_notices_a_website_with_no_such_rate(magento):
    async with with_shop(magento, "magento", store_code="uk", store_id=3) as stack:
        with pytest.raises(ShopRefused, match="no rate between GBP and EUR"):
            await check_shop(stack.services)
