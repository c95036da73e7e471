from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from sqlalchemy import func, select

from duely.ledger.tables.timeline import inbox, outbox
from duely.operations.payments.gateway_webhooks import HINTS, NEWS
from duely.web.app import create_app
from tests.support.servers import eventually, serving
from tests.support.signups import card
from tests.support.stack import open_stack


def own_card(gateway, token="sandbox_paid", rail="card"):
    """One that no other subscription has, and that behaves as `token` does."""
    return {"payment_method": card(f"{token}_{uuid4().hex[:8]}", gateway) | {"rail": rail}}


class Shop:
    """A stack whose sandbox sends its webhooks to a real web process."""

    def __init__(self, stack, url):
        self.stack, self.url = stack, url
        self.services, self.sandbox = stack.services, stack.sandbox

    def story(self, *how, **changes):
        return self.stack.story(**own_card(*how) | changes)

    async def renewed_on_1_march(self, *how, **changes):
        return await self.stack.renewed_on_1_march(**own_card(*how) | changes)

    async def subscribe(self, *how, **changes):
        story = self.story(*how, **changes)
        await story.subscribe()
        return story

    @asynccontextmanager
    async def webhooks(self, **manners):
        await self.sandbox.post("/_config", **{f"webhook_{k}": v for k, v in manners.items()})
        try:
            yield
        finally:
            await self.sandbox.post("/_config", **{f"webhook_{k}": 0 for k in manners})

    async def count(self, table, *conditions):
        async with self.services.ledger.reading() as connection:
            return await connection.scalar(
                select(func.count()).select_from(table).where(*conditions)
            )

    async def news_waiting(self):
        return await self.count(outbox, outbox.c.channel.in_([NEWS, HINTS]))

    async def all_news_applied(self):
        async def probe():
            return not await self.news_waiting() and not await self.count(inbox)

        await eventually(probe)


@asynccontextmanager
async def open_shop(temporal, home, **settings):
    async with (
        open_stack(temporal, home, **settings) as stack,
        serving(create_app(stack.services)) as url,
    ):
        await stack.sandbox.post("/_config", webhook_base=url)
        yield Shop(stack, url)


@pytest.fixture(scope="session")
async def shop(temporal, tmp_path_factory):
    async with open_shop(temporal, tmp_path_factory.mktemp("payments")) as shop:
        yield shop


@pytest.fixture
async def idle_shop(temporal, tmp_path):
    """Of its own, and with no worker."""
    async with open_shop(temporal, tmp_path, with_worker=False) as shop:
        yield shop


@pytest.fixture(params=["stripe", "adyen"])
def gateway(request):
    return request.param
