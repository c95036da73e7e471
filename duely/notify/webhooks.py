"""Signs and posts one webhook, as the Standard Webhooks specification describes."""

import asyncio

import httpx2
from standardwebhooks import Webhook

from duely import real_time
from duely.settings import Settings
from duely.settings.webhooks import Endpoint

ANSWER_SECONDS = 15
_MOST_ANSWER_BYTES = 64 * 1024


class NotTaken(Exception):
    """Its message holds neither the address nor the answer's body, so it is safe to log."""


class WebhookSender:
    def __init__(self, settings: Settings) -> None:
        self._http = httpx2.AsyncClient(
            headers={"User-Agent": "Duely", "Content-Type": "application/json"},
            timeout=None,
            # The relay bounds each endpoint. A shared bound would let a dead one use it up.
            limits=httpx2.Limits(max_connections=None),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def send(self, endpoint: Endpoint, id: str, body: bytes) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                answer = await self._post(str(endpoint.url), _signed(endpoint, id, body), body)
        except TimeoutError:
            raise NotTaken(f"no answer in {ANSWER_SECONDS} seconds") from None
        except httpx2.HTTPError as error:
            raise NotTaken(f"no answer ({type(error).__name__})") from None
        if not answer.is_success:
            raise NotTaken(f"answered {answer.status_code}")

    async def _post(self, url: str, headers: dict[str, str], body: bytes) -> httpx2.Response:
        async with self._http.stream("POST", url, headers=headers, content=body) as answer:
            # An answer that is read to its end leaves the connection fit for the next webhook.
            async for _ in answer.aiter_raw():
                if answer.num_bytes_downloaded > _MOST_ANSWER_BYTES:
                    break
        return answer


def _signed(endpoint: Endpoint, id: str, body: bytes) -> dict[str, str]:
    now = real_time.now()
    signatures = (
        Webhook(secret.get_secret_value()).sign(id, now, body)
        for secret in (endpoint.secret, endpoint.old_secret)
        if secret
    )
    return {
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
