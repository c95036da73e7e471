"""JSON over a pooled HTTP client, and what each kind of reply proves."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar
from urllib.parse import quote

from duely.billing.answers import Answer, RefundStatus, Unknown
from duely.gateways.declines import misconfigured
from duely.gateways.protocol import GatewayError, RefundAnswer, TryLater
from duely.gateways.replies import Json, Reply

if TYPE_CHECKING:
    import httpx2

P = ParamSpec("P")
T = TypeVar("T")


class Wire:
    """Never retries and never follows a redirect: either could send a charge twice."""

    def __init__(
        self,
        base_url: str,
        timeout: float,
        error_code: Callable[[Json], Any],
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._base_url = base_url
        self._timeout = timeout
        self._error_code = error_code
        self._headers = headers

    @cached_property
    def _client(self) -> "httpx2.AsyncClient":
        import httpx2

        # Failing to connect proves that nothing was sent, so let that be known first.
        timeout = httpx2.Timeout(None, connect=self._timeout / 3, pool=self._timeout / 3)
        return httpx2.AsyncClient(base_url=self._base_url, headers=self._headers, timeout=timeout)

    async def request(self, method: str, path: str, *, text: bool = False, **request: Any) -> Reply:
        """An array arrives as `body["items"]`, and with `text` a success as `body["text"]`."""
        import httpx2

        client = self._client
        try:
            async with asyncio.timeout(self._timeout):
                response = await client.request(method, path, **request)
        except (TimeoutError, httpx2.HTTPError) as error:
            return Reply.lost(error)
        if text and response.is_success:
            return Reply(response.status_code, {"text": response.text})
        try:
            body = json.loads(response.content)
        except ValueError:
            return Reply.unreadable(response.status_code)
        body = body if isinstance(body, dict) else {"items": body}
        code = self._error_code(body)
        return Reply(response.status_code, body, str(code)[:64] if code else None)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()


def segment(text: str | None) -> str:
    """Keeps a token or an ID inside its own part of a path."""
    return quote(text or "-", safe="").replace(".", "%2E")


def is_turned_away(reply: Reply) -> bool:
    """Whether the gateway refused this request without running it."""
    status = reply.status or 0
    return 400 <= status < 500 and status not in (408, 409, 429)


def body_of(reply: Reply) -> Json:
    """For a request that moves no money. Raises GatewayError or TryLater."""
    if reply.ok:
        return reply.body
    raise (GatewayError if is_turned_away(reply) else TryLater)(str(reply))


def failed_send(reply: Reply) -> Answer:
    """What is left of a charge's reply once payments and declines are ruled out."""
    if is_turned_away(reply.or_try_later()):
        code = None if reply.denied else reply.code
        return misconfigured(code or f"http_{reply.status}")
    return reply.unknown()


def failed_refund(reply: Reply) -> RefundAnswer | Unknown:
    if reply.or_try_later().denied:  # This says nothing of an earlier send.
        raise TryLater(str(reply))
    if is_turned_away(reply):
        return RefundAnswer(status=RefundStatus.FAILED, reason=reply.code or str(reply))
    return reply.unknown()


def or_unknown(ask: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T | Unknown]]:
    """A question that the gateway did not answer proves nothing."""

    @wraps(ask)
    async def asking(*args: P.args, **kwargs: P.kwargs) -> T | Unknown:
        try:
            return await ask(*args, **kwargs)
        except (GatewayError, TryLater) as error:
            return Unknown(reason=str(error))

    return asking


def read_first(reply: Reply) -> Json:
    """For a read that the real work depends on: while it fails, that work has not begun."""
    if not reply.ok:
        raise TryLater(str(reply))
    return reply.body
