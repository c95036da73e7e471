"""An authenticated, paged client for Magento 2's REST API V1."""

import re
from collections.abc import AsyncIterator
from itertools import count

from oauthlib import oauth1

from duely.settings.shop import ShopSettings
from duely.shops.rest import Complaint, Json, Method, RestApi, oauth_signed, revealed

PAGE_SIZE = 100

Filter = tuple[str, str, str | int]
"""A field, a condition such as `eq`, and a value."""


class MagentoApi(RestApi):
    def __init__(self, settings: ShopSettings) -> None:
        super().__init__(f"{settings.url}/rest/{settings.store_code}/V1", settings.timeout)
        self._oauth = oauth1.Client(
            revealed(settings.consumer_key),
            revealed(settings.consumer_secret),
            revealed(settings.access_token),
            revealed(settings.access_token_secret),
            signature_method=oauth1.SIGNATURE_HMAC_SHA256,
        )

    async def search(self, path: str, *filters: Filter) -> AsyncIterator[Json]:
        """Every row that passes all the filters, oldest first."""
        query: dict[str, str | int] = {
            "searchCriteria[pageSize]": PAGE_SIZE,
            "searchCriteria[sortOrders][0][field]": "entity_id",
            "searchCriteria[sortOrders][0][direction]": "ASC",
        }
        for group, filter in enumerate(filters):
            for name, part in zip(("field", "condition_type", "value"), filter, strict=True):
                query[f"searchCriteria[filter_groups][{group}][filters][0][{name}]"] = part
        for page in count(1):
            found = await self.get(path, query | {"searchCriteria[currentPage]": page})
            for row in found["items"]:
                yield row
            # Past the end, some versions repeat the last page.
            if page * PAGE_SIZE >= int(found["total_count"]):
                return

    def _authorized(self, method: Method, url: str) -> tuple[str, dict[str, str]]:
        return oauth_signed(self._oauth, method, url)

    def _complaint(self, body: Json) -> Complaint:
        values = body.get("parameters") or {}
        if isinstance(values, list):
            values = {str(place): value for place, value in enumerate(values, start=1)}
        filled = re.sub(r"%(\w+)", lambda name: str(values.get(name[1], name[0])), body["message"])
        if filled == "Request does not match any route.":
            raise KeyError("Magento without this route says nothing about what was asked for")
        return Complaint("", filled)
