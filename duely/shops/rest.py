"""One JSON request to a shop, with its failures sorted by what they prove."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self
from urllib.parse import quote, urlencode

import httpx2
from oauthlib import oauth1
from pydantic import SecretStr

from duely import real_time
from duely.shops.errors import (
    ReplyLost,
    ShopDenied,
    ShopError,
    ShopHasNoSuch,
    ShopRefused,
    ShopUnreachable,
)

Json = dict[str, Any]
Method = Literal["GET", "POST", "PUT"]
Query = Mapping[str, str | int]

_NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class Complaint:
    """An error in the shop's own words, as against a proxy's."""

    code: str
    message: str
    final: bool = False
    """A refusal, although its status is that of a crash."""


class RestApi(ABC):
    """Every method raises a ShopError. Use it in `async with`, or `close` it."""

    def __init__(self, base: str, timeout: float) -> None:
        self._base = base
        self._http = httpx2.AsyncClient(timeout=timeout, headers={"user-agent": "Duely"})

    @abstractmethod
    def _authorized(self, method: Method, url: str) -> tuple[str, dict[str, str]]:
        """The address and headers to send."""

    @abstractmethod
    def _complaint(self, body: Json) -> Complaint:
        """Raises KeyError or TypeError if the body is not one."""

    async def get(self, path: str, query: Query | None = None) -> Any:
        return (await self._request("GET", path, query))[0]

    async def post(self, path: str, body: Json) -> Any:
        return (await self._request("POST", path, body=body))[0]

    async def put(self, path: str, body: Json) -> Any:
        return (await self._request("PUT", path, body=body))[0]

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _request(
        self, method: Method, path: str, query: Query | None = None, body: Json | None = None
    ) -> tuple[Any, Mapping[str, str]]:
        url = self._base + path + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        url, headers = self._authorized(method, url)
        asked = f"{method} {path}"
        try:
            response = await self._http.request(method, url, headers=headers, json=body)
        except httpx2.HTTPError as error:
            kind = ShopUnreachable if isinstance(error, _NEVER_CONNECTED) else ReplyLost
            raise kind(f"The shop did not answer {asked} ({type(error).__name__})") from None
        if response.is_success:
            with suppress(ValueError):
                return response.json(), response.headers
            raise ReplyLost(f"The shop's answer to {asked} is not JSON")
        raise self._failure(asked, response)

    def _failure(self, asked: str, response: httpx2.Response) -> ShopError:
        status, complaint = response.status_code, None
        message = f"The shop answered {asked} with HTTP {status}"
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            complaint = self._complaint(response.json())
            message += f": {complaint.message[:_LONGEST_MESSAGE]}"
        code = complaint.code if complaint else ""
        if status == 429:
            return ShopUnreachable(message, code)
        if status == 408 or (status >= 500 and not (complaint and complaint.final)):
            return ReplyLost(message, code)
        if status in (401, 403) or not complaint:
            return ShopDenied(message, code)
        return (ShopHasNoSuch if status == 404 else ShopRefused)(message, code)


def revealed(secret: SecretStr | None) -> str:
    return secret.get_secret_value().strip() if secret else ""


def oauth_signed(client: oauth1.Client, method: Method, url: str) -> tuple[str, dict[str, str]]:
    """Neither shop signs a JSON body."""
    client.timestamp = str(real_time.seconds())
    url, headers, _ = client.sign(url, method)
    return url, dict(headers)
