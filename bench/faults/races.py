"""Several parties going for the same cycle at once."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress

import httpx2

from bench.faults.arena import patiently
from bench.faults.strikes import NotReached
from bench.faults.subscriber import Subscriber
from duely.operations.access.links import link_for

SPREAD_SECONDS = 0.6
_PAY_FORM = re.compile(r'<form method="post" action="([^"]*/pay)">(.*?)</form>', re.S)
_HIDDEN = re.compile(r'type="hidden" name="(\w+)" value="([^"]*)"')


async def commands(who: Subscriber) -> None:
    """The timer, three "renew now"s and a new card; half of the time over a declined cycle."""
    if who.random.random() < 0.5:
        await who.sandbox("/_script", tokens=["sandbox_soft"])
    await _race(who, who.fall_due(), who.replace_card(), *map(who.renew_now, range(3)))


async def link_payment(who: Subscriber) -> None:
    """The customer pays in two tabs, while the retry falls due and staff press "renew now"."""
    await who.sandbox("/_script", tokens=["sandbox_soft"])
    declined = (await who.live_until(who.is_answered)).cycle(who.cycle)
    if not (declined and declined.dunning):
        raise NotReached
    link = await patiently(lambda: link_for(who.arena.services, who.id, "recovery"))
    hooks = {"request": [_stay_on_loopback]}
    async with httpx2.AsyncClient(
        follow_redirects=True, timeout=60, trust_env=False, event_hooks=hooks
    ) as browser:
        page = await _hosted_page(browser, link.url)

        async def pay() -> None:
            with suppress(httpx2.TransportError):
                await browser.post(page, data={"card": "pays"})

        retry = [who.advance(at)] if (at := declined.dunning.retry_at) else []
        await _race(who, pay(), pay(), who.renew_now("link"), *retry)


async def _hosted_page(browser: httpx2.AsyncClient, link: str) -> httpx2.URL:
    with suppress(httpx2.TransportError):
        recovery = await browser.get(link)
        if form := _PAY_FORM.search(recovery.text):
            fields = dict(_HIDDEN.findall(form[2]))
            page = (await browser.post(recovery.url.join(form[1]), data=fields)).url
            if page.path.startswith("/_pay/"):
                return page
    raise NotReached


async def _stay_on_loopback(request: httpx2.Request) -> None:
    if request.url.host not in ("127.0.0.1", "localhost"):
        raise SystemExit(f"A payment link led to {request.url.host}, which is not the sandbox.")


async def _race(who: Subscriber, *moves: Awaitable[None]) -> None:
    async def soon(move: Awaitable[None], delay: float) -> None:
        await asyncio.sleep(delay)
        await move

    await asyncio.gather(*(soon(move, who.random.uniform(0, SPREAD_SECONDS)) for move in moves))
