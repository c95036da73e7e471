"""Hosted payment pages, as every gateway has them: open, then complete or expired."""

import time
from decimal import Decimal
from typing import Any

from duely.sandbox.store import Row, Store


class Pages:
    def __init__(self, store: Store) -> None:
        self.table = store.table("pages")

    def open(
        self,
        id: str,
        *,
        gateway: str,
        base_url: str,
        subscription: str | None,
        amount: Decimal,
        currency: str,
        description: str,
        return_url: str | None,
        expires_at: float,
        **particulars: Any,
    ) -> Row:
        return self.table.put(
            particulars
            | {
                "id": id,
                "gateway": gateway,
                "url": f"{base_url}_pay/{id}",
                "status": "open",
                "subscription": subscription,
                "amount": str(amount),
                "currency": currency.upper(),
                "description": description,
                "return_url": return_url,
                "expires_at": expires_at,
            }
        )

    def get(self, id: str) -> Row | None:
        page = self.table.get(id)
        if page and page["status"] == "open" and page["expires_at"] <= time.time():
            self.table.change(page, status="expired")
        return page
