import asyncio
import random
from datetime import UTC, datetime

import pytest

from duely.billing.effects import Entry, Kind
from duely.ledger import timeline
from duely.operations.notifications import events_feed
from tests.support.servers import POSTGRES_URL


class Poller:
    def __init__(self, api, **query):
        self.api, self.query, self.events = api, query, []

    async def catch_up(self):
        """The events that are new since the last call."""
        seen, has_more = len(self.events), True
        while has_more:
            page = (await self.api.get("/v1/events", params=self.query)).raise_for_status().json()
            self.events += page["data"]
            self.query["cursor"], has_more = page["next_cursor"], page["has_more"]
        return self.events[seen:]


async def note(connection, story, text):
    entry = Entry(at=datetime.now(UTC), kind=Kind.UPDATED, text=text)
    await timeline.append(connection, story.id, [entry], "test")


def texts(events):
    return [event["data"]["text"] for event in events]


async def test_polling_gives_each_event_once_and_in_order(stack, api, monkeypatch):
    story = await stack.subscribe()
    poller = Poller(api, subscription=story.id, limit=2)
    signed_up = await poller.catch_up()
    assert signed_up[0]["type"] == "subscription.created"
    assert await poller.catch_up() == []

    monkeypatch.setattr(events_feed, "PLACED_AT_ONCE", 3)
    await story.advance(days=62)
    await poller.catch_up()
    private = ("clock.advanced", "mail.sent")
    timeline = [entry.text for entry in (await story.show()).timeline if entry.kind not in private]
    assert texts(poller.events) == timeline

    placed = await Poller(api, subscription=story.id, type="order.placed").catch_up()
    assert [event["data"]["order"]["cycle"] for event in placed] == [1, 2, 3]


@pytest.mark.skipif(not POSTGRES_URL, reason="SQLite has one writer, so it commits in order")
async def test_an_event_that_commits_after_a_later_one_is_not_skipped(stack, api):
    story, ledger = await stack.subscribe(), stack.services.ledger
    poller = Poller(api, subscription=story.id)
    await poller.catch_up()

    async with ledger.transaction() as slow:
        await note(slow, story, "lower ID")
        async with ledger.transaction() as quick:
            await note(quick, story, "higher ID")
        assert texts(await poller.catch_up()) == ["higher ID"]
    assert texts(await poller.catch_up()) == ["lower ID"]


async def test_racing_writers_and_readers_agree_on_one_complete_feed(stack, api):
    story, chance = await stack.subscribe(), random.Random(3)
    pollers = [Poller(api, subscription=story.id, type=Kind.UPDATED, limit=7) for _ in range(3)]

    async def write(writer):
        for number in range(15):
            async with stack.services.ledger.transaction() as connection:
                await note(connection, story, f"{writer}.{number}")
                await asyncio.sleep(chance.random() / 100)

    async def follow(poller):
        while not writing.done():
            await poller.catch_up()
        await poller.catch_up()

    writing = asyncio.gather(*map(write, range(4)))
    await asyncio.gather(writing, *map(follow, pollers))

    first, *others = (texts(poller.events) for poller in pollers)
    assert sorted(first) == sorted(f"{w}.{number}" for w in range(4) for number in range(15))
    assert others == [first, first]
