from contextlib import asynccontextmanager

import pytest

from tests.support.servers import serving
from tests.support.storefront import own_shop  # noqa: F401
from tests.support.webhooks import SECRET, Receiver


@pytest.fixture
def hooked_shop(own_shop):  # noqa: F811
    """A storefront whose webhooks go to `shop.receiver`."""

    @asynccontextmanager
    async def open_hooked(**settings):
        receiver = Receiver()
        async with serving(receiver.app) as url:
            webhooks = {"endpoints": {"shop": {"url": url, "secret": SECRET}}}
            async with own_shop(webhooks=webhooks, **settings) as shop:
                shop.receiver = receiver
                yield shop

    return open_hooked
