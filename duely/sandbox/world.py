"""What all the stand-ins share."""

from pathlib import Path

from duely.sandbox.bank import Bank
from duely.sandbox.config import Config
from duely.sandbox.faults import Faults
from duely.sandbox.keys import Keys
from duely.sandbox.pages import Pages
from duely.sandbox.store import Store
from duely.sandbox.webhooks import Webhooks


class World:
    def __init__(self, config: Config, state_file: Path | None) -> None:
        self.config = config
        self.store = Store(state_file)
        self.bank = Bank(self.store)
        self.keys = Keys(self.store)
        self.pages = Pages(self.store)
        self.faults = Faults()
        self.webhooks = Webhooks(config)

    async def commit(self) -> None:
        """Ends a change: it is on record before anybody hears of it."""
        self.store.commit()
        await self.webhooks.release()

    async def close(self) -> None:
        await self.webhooks.close()
        self.store.close()
