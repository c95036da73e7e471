"""An authenticated, paged client for Magento 2's REST API V1."""

import re
from collections.abc import AsyncIterator, Iterable
from decimal import Decimal
from itertools import count

from oauthlib import oauth1

from duely.settings.shop import ShopSettings
from duely.shops.rest import Complaint, Json, Method, RestApi, oauth_signed, revealed

PAGE_SIZE = 100

Filter = tuple[str, str, str | int]
"""A field, a condition such as `eq`, and a value."""


class MagentoApi(RestApi):
    def __init__(self, settings: ShopSettings, store_code: str | None = None) -> None:
        view = store_code or settings.store_code
        super().__init__(f"{settings.url}/rest/{view}/V1", settings.timeout)
        self._oauth = oauth1.Client(
            revealed(settings.consumer_key),
            revealed(settings.consumer_secret),
            revealed(settings.access_token),
            revealed(settings.access_token_secret),
            signature_method=oauth1.SIGNATURE_HMAC_SHA256,
        )

    async def search(self, path: str, *filters: Filter) -> AsyncIterator[Json]:
        """Every row that passes all the filters, oldest first."""
        query = _in_order("ASC") | _criteria([each] for each in filters)
        for page in count(1):
            found = await self.get(path, query | {"searchCriteria[currentPage]": page})
            for row in found["items"]:
                yield row
            # Past the end, some versions repeat the last page.
            if page * PAGE_SIZE >= int(found["total_count"]):
                return

    async def latest(self, path: str, *filters: Filter) -> list[Json]:
        """One page of the rows that pass all the filters, newest first."""
        query = _in_order("DESC") | _criteria([each] for each in filters)
        return list((await self.get(path, query))["items"])

    async def any_of(self, path: str, *filters: Filter) -> list[Json]:
        """One page of the rows that pass at least one of the filters."""
        return list((await self.get(path, _criteria([filters])))["items"])

    def _authorized(self, method: Method, url: str) -> tuple[str, dict[str, str]]:
        return oauth_signed(self._oauth, method, url)

    def _complaint(self, body: Json) -> Complaint:
        values = body.get("parameters") or {}
        if isinstance(values, list):
            values = {str(place): value for place, value in enumerate(values, start=1)}
        filled = re.sub(r"%(\w+)", lambda name: str(values.get(name[1], name[0])), body["message"])
        if filled == "Request does not match any route.":
            raise KeyError("Magento without this route says nothing about what was asked for")
        # The code is the permission that the integration lacks, if that is the complaint.
        return Complaint(values.get("resources", ""), filled)


def figure(row: Json, name: str) -> Decimal:
    """Magento leaves out a figure that it has never set, and sends the rest as JSON numbers."""
    return Decimal(str(row.get(name) or 0))


def _criteria(groups: Iterable[Iterable[Filter]]) -> dict[str, str | int]:
    """A row must pass one filter of each group."""
    return {"searchCriteria[pageSize]": PAGE_SIZE} | {
        f"searchCriteria[filter_groups][{group}][filters][{place}][{name}]": part
        for group, filters in enumerate(groups)
        for place, filter in enumerate(filters)
        for name, part in zip(("field", "condition_type", "value"), filter, strict=True)
    }


def _in_order(direction: str) -> dict[str, str | int]:
    return {
        "searchCriteria[sortOrders][0][field]": "entity_id",
        "searchCriteria[sortOrders][0][direction]": direction,
    }
