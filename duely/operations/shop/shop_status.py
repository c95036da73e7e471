"""What an operator asks about the shop."""

from duely.billing.values import Value
from duely.ledger import outbox, shop_orders
from duely.operations.outbox.shop_orders import SHOP_ORDER, sync_message
from duely.operations.services import Services
from duely.shops.errors import ShopDenied
from duely.shops.registry import ConfiguredShop


class Difference(Value):
    order_id: int
    subscription_id: str
    shop_number: str | None
    trouble: str


class ShopStatus(Value):
    written: int
    waiting: int
    """Messages in the outbox."""
    differences: list[Difference]


async def check_shop(services: Services) -> str:
    """Says which shop answered. Raises a DuelyError with the cause if none did as it should."""
    shop = services.shared(ConfiguredShop).shop
    try:
        return await shop.check()
    except (KeyError, TypeError, ValueError):
        raise ShopDenied(f"What answers at shop.url is not {services.settings.shop.kind}") from None


async def shop_status(services: Services) -> ShopStatus:
    async with services.ledger.snapshot() as connection:
        return ShopStatus(
            written=await shop_orders.count_written(connection),
            waiting=await shop_orders.count_waiting(connection, SHOP_ORDER),
            differences=[
                Difference(
                    order_id=row.order_number,
                    subscription_id=row.subscription_id,
                    shop_number=row.shop_number,
                    trouble=row.trouble,
                )
                for row in await shop_orders.in_trouble(connection)
            ],
        )


async def retry_differences(services: Services) -> int:
    """Queues each order that differs to be compared again, and says how many."""
    async with services.ledger.transaction() as connection:
        rows = await shop_orders.in_trouble(connection)
        messages = [sync_message(row.subscription_id, row.cycle, row.change) for row in rows]
        await outbox.add(connection, messages)
    services.outbox_filled.set()
    return len(messages)
