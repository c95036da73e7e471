import asyncio
from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from duely.ledger.tables.timeline import outbox
from duely.operations.outbox.mail import mail_fresh_link


async def test_an_address_gets_one_link_in_five_minutes_and_a_corrected_one_at_once(shop):
    story = await shop.subscribe(first_cycle="paid")
    theirs = (outbox.c.subscription_id == story.id) & (outbox.c.channel == "mail")

    async def ask(last_one_was=None):
        if last_one_was:
            aged = update(outbox).values(created_at=datetime.now(UTC) - last_one_was)
            async with shop.services.ledger.statement() as connection:
                await connection.execute(aged.where(theirs))
        return await mail_fresh_link(shop.services, story.id, "portal")

    assert sorted(await asyncio.gather(ask(), ask(), ask())) == [False, False, True]
    assert not await ask(last_one_was=timedelta(minutes=4))
    assert await ask(last_one_was=timedelta(minutes=5, seconds=5))
    assert not await ask()
    assert len(await shop.mails(story)) == 2

    await story.command("update", email=f"right.{story.id}@example.com")

    assert [await ask(), await ask()] == [True, False]
    assert len(await shop.mails(story)) == 2
    assert len(shop.smtp.to(f"right.{story.id}@example.com")) == 1
    async with shop.services.ledger.reading() as connection:
        assert "example.com" not in str(
            (await connection.execute(select(outbox).where(theirs))).all()
        )
    assert not await mail_fresh_link(shop.services, "sub_unknown", "portal")
