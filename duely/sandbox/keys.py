"""Idempotency keys: the first reply to each, until the gateway forgets it."""

import time
from datetime import timedelta

from duely.sandbox.store import Row, Store

_EVERYONE = "*"


class Keys:
    def __init__(self, store: Store) -> None:
        self._replies = store.table("keys")
        self._expiries = store.table("key_expiries")
        self.in_flight: set[str] = set()

    def remember(self, key: str, subscription: str | None, reply: Row) -> None:
        self._replies.put(reply | {"id": key, "subscription": subscription, "at": time.time()})

    def recall(self, key: str, window: timedelta) -> Row | None:
        stored = self._replies.get(key)
        if stored is None:
            return None
        expiries = (self._expiries.get(owner) for owner in (_EVERYONE, stored["subscription"]))
        forgotten_up_to = max(
            [time.time() - window.total_seconds(), *(row["at"] for row in expiries if row)]
        )
        return stored if stored["at"] > forgotten_up_to else None

    def expire(self, subscription: str | None) -> None:
        self._expiries.put({"id": subscription or _EVERYONE, "at": time.time()})
