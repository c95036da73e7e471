"""Notices that nobody reserves stock for Duely's orders. Magento does that only for a cart's."""

from collections import defaultdict
from decimal import Decimal
from urllib.parse import quote

from duely.shops.errors import ShopDenied, ShopRefused
from duely.shops.magento.api import Filter, MagentoApi, figure
from duely.shops.magento.catalogue import NO_PRODUCT
from duely.shops.rest import Json

CRON_JOB = (
    "bin/magento inventory:reservation:list-inconsistencies -r | grep : | "
    r"xargs -r -d '\n' bin/magento inventory:reservation:create-compensations"
)

_OURS: Filter = ("increment_id", "like", "DLY%")
_OPEN: Filter = ("state", "nin", "complete,closed,canceled")
_MOST_PRODUCTS = 10
_UNSIGNABLE = frozenset("/+,&:;=@$")
"""Magento rejects the signature of a request with one of these in its path."""


async def unreserved_stock(api: MagentoApi, view: Json) -> str | None:
    """Says so if a product of Duely's latest orders is on sale beyond what is left of it."""
    in_store: Filter = ("store_id", "eq", view["id"])
    ordered = _items(await api.latest("/orders", _OURS, in_store))
    skus = dict.fromkeys(item["sku"] for item in ordered if _can_be_looked_up(item))
    if not skus:
        return None
    # One page of open orders is enough: any more could only leave less.
    owed = _owed(_items(await api.latest("/orders", _OPEN, in_store)))
    try:
        stock, sources = await _stock_of(api, view)
        for sku in list(skus)[:_MOST_PRODUCTS]:
            salable, held = await _quantities(api, sku, stock, sources)
            if salable > (left := max(held - owed[sku], Decimal(0))):
                return (
                    f"Magento offers {salable.normalize():f} of {sku} for sale, and has only "
                    f"{left.normalize():f} left. If that lasts, have cron run `{CRON_JOB}` "
                    "every five minutes"
                )
    except ShopDenied as denial:
        return f"Salable quantities were not checked. {denial.message.rstrip('.')}"
    return None


def _items(orders: list[Json]) -> list[Json]:
    """A variant's row repeats its parent's SKU, and only the parent's counts what was shipped."""
    return [item for order in orders for item in order["items"] if not item.get("parent_item_id")]


def _can_be_looked_up(item: Json) -> bool:
    return item.get("product_id", NO_PRODUCT) != NO_PRODUCT and _UNSIGNABLE.isdisjoint(item["sku"])


def _owed(items: list[Json]) -> defaultdict[str, Decimal]:
    owed: defaultdict[str, Decimal] = defaultdict(Decimal)
    for item in items:
        delivered = "qty_invoiced" if figure(item, "is_virtual") else "qty_shipped"
        done = sum(figure(item, name) for name in (delivered, "qty_canceled", "qty_refunded"))
        owed[item["sku"]] += figure(item, "qty_ordered") - done
    return owed


async def _stock_of(api: MagentoApi, view: Json) -> tuple[int, set[str]]:
    """The stock that the store view sells from, and its sources."""
    codes = {website["id"]: website["code"] for website in await api.get("/store/websites")}
    website = codes[view["website_id"]]
    stock = (await api.get(f"/inventory/stock-resolver/website/{website}"))["stock_id"]
    sources = await api.get(f"/inventory/get-sources-assigned-to-stock-ordered-by-priority/{stock}")
    return stock, {source["source_code"] for source in sources if source["enabled"]}


async def _quantities(
    api: MagentoApi, sku: str, stock: int, sources: set[str]
) -> tuple[Decimal, Decimal]:
    """What is for sale, and what would be with no reservation. Both 0 if Magento keeps no count."""
    name, none = quote(sku, safe=""), (Decimal(0), Decimal(0))
    try:
        rules = await api.get(f"/stockItems/{name}")
        salable = await api.get(f"/inventory/get-product-salable-quantity/{name}/{stock}")
    except ShopRefused:
        return none
    if not rules["manage_stock"]:
        return none
    rows = await api.any_of("/inventory/source-items", ("sku", "eq", sku))
    held = sum(figure(row, "quantity") for row in rows if row["source_code"] in sources)
    return Decimal(str(salable)), held - figure(rules, "min_qty")
