"""An authenticated, paged client for WooCommerce's REST API v3."""

import html
from base64 import b64encode
from collections.abc import AsyncIterator
from itertools import count

from oauthlib import oauth1

from duely.settings.shop import ShopSettings
from duely.shops.rest import Complaint, Json, Method, Query, RestApi, oauth_signed, revealed

PAGE_SIZE = 100


class WooCommerceApi(RestApi):
    """Paths are those under /wp-json/wc/v3, such as `/subscriptions`."""

    def __init__(self, settings: ShopSettings) -> None:
        super().__init__(f"{settings.url}/wp-json/wc/v3", settings.timeout)
        key, secret = revealed(settings.consumer_key), revealed(settings.consumer_secret)
        self._basic = f"Basic {b64encode(f'{key}:{secret}'.encode()).decode()}"
        # In the query, because many servers drop the Authorization header before PHP sees it.
        self._oauth = oauth1.Client(
            key,
            secret,
            signature_method=oauth1.SIGNATURE_HMAC_SHA256,
            signature_type=oauth1.SIGNATURE_TYPE_QUERY,
        )

    async def count(self, path: str, query: Query | None = None) -> int:
        smallest: Query = {"per_page": 1, "_fields": "id"}
        _, headers = await self._request("GET", path, {**(query or {}), **smallest})
        return int(headers["x-wp-total"])

    async def each(self, path: str, query: Query | None = None) -> AsyncIterator[Json]:
        """Every row of a list, by ID unless `query` says otherwise."""
        paged = {"orderby": "id", "order": "asc", **(query or {}), "per_page": PAGE_SIZE}
        for page in count(1):
            rows = await self.get(path, paged | {"page": page})
            for row in rows:
                yield row
            if len(rows) < PAGE_SIZE:
                return

    def _authorized(self, method: Method, url: str) -> tuple[str, dict[str, str]]:
        if url.startswith("https:"):
            return url, {"authorization": self._basic}
        # Over plain HTTP, WooCommerce takes nothing else.
        return oauth_signed(self._oauth, method, url)

    def _complaint(self, body: Json) -> Complaint:
        code, message = body["code"], html.unescape(body["message"])
        if code == "rest_no_route":
            raise KeyError("WordPress without this API says nothing about what was asked for")
        if code == "rest_invalid_param":
            message += f" ({' '.join(body['data']['params'].values())})"
        return Complaint(code, message, final=code == "woocommerce_rest_cannot_create_order_refund")
