"""Finds what an integration may not do, without writing anything."""

from contextlib import suppress
from functools import partial

from duely.settings.shop import ShopSettings
from duely.shops.errors import ShopDenied, ShopRefused
from duely.shops.magento.api import MagentoApi

_ONE_ROW = {"searchCriteria[pageSize]": 1}
_ACTIONS = "Sales > Operations > Orders > Actions"


async def require_permissions(api: MagentoApi, settings: ShopSettings) -> None:
    """Magento asks for the permission before it looks at a request, and no order has the ID 0."""
    trials = {
        f"{_ACTIONS} > View": partial(api.get, "/orders", _ONE_ROW),
        f"{_ACTIONS} > Create": partial(api.put, "/orders/create", {}),
        f"{_ACTIONS} > Cancel": partial(api.post, "/orders/0/cancel", {}),
        f"{_ACTIONS} > Invoice": partial(api.post, "/order/0/invoice", {}),
        f"{_ACTIONS} > Credit Memos": partial(api.post, "/order/0/refund", {}),
        "Sales > Operations > Credit Memos": partial(api.get, "/creditmemos", _ONE_ROW),
        "Catalog > Inventory > Products": partial(api.get, "/products", _ONE_ROW),
        "Stores > Settings > All Stores": partial(api.get, "/store/storeViews"),
    }
    if settings.link_customers:
        trials["Customers"] = partial(api.get, "/customers/0")
    lacking = []
    for permission, trial in trials.items():
        try:
            with suppress(ShopRefused):
                await trial()
        except ShopDenied as denial:
            if not denial.shop_code:
                raise
            lacking.append(permission)
    if lacking:
        raise ShopDenied(f"Magento's integration lacks these permissions: {'; '.join(lacking)}")
