"""The currencies in which Magento adds up its reports."""

from dataclasses import dataclass
from decimal import Decimal

from duely.shops.errors import ShopRefused
from duely.shops.magento.api import MagentoApi, figure
from duely.shops.rest import Json


@dataclass(frozen=True)
class Currencies:
    base: str
    """The store view's. Its reports add up base amounts, whatever an order calls them."""
    global_: str
    """That of reports over all websites."""
    base_to_global: Decimal

    def require(self, currency: str) -> None:
        """Converting would not do: Magento takes a refund in its base currency and rounds it on
        the way back, so its credit memos would miss what was refunded.
        """
        if currency != self.base:
            raise ShopRefused(
                f"It is in {currency}, which Magento's reports would count as {self.base}. "
                f"Set shop.store_code and shop.store_id to a view whose base currency is {currency}"
            )


async def currencies_of(view: MagentoApi, all_views: MagentoApi) -> Currencies:
    own, overall = [await api.get("/directory/currency") for api in (view, all_views)]
    base, global_ = own["base_currency_code"], overall["base_currency_code"]
    if base == global_:
        return Currencies(base, global_, Decimal(1))
    if rate := _rate(own, to=global_):
        return Currencies(base, global_, rate)
    if rate := _rate(overall, to=base):
        return Currencies(base, global_, 1 / rate)
    raise ShopRefused(
        f"Magento shows no rate between {base} and {global_}, which its reports need. "
        f"Add {base} to the default scope's Allowed Currencies, and give it a rate"
    )


def _rate(directory: Json, to: str) -> Decimal | None:
    rates = (figure(row, "rate") for row in directory["exchange_rates"] if row["currency_to"] == to)
    return next(rates, None)
