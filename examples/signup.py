"""A signup from a shop's own code, after its checkout has taken the first payment.

With `duely dev` running: python examples/signup.py [ORDER_NUMBER]
"""

import asyncio
import sys

from duely.client import Client, DuelyError


async def start_subscription(order_number: str) -> None:
    duely = await Client.connect()
    result = await duely.subscribe(
        {
            # Made from the shop's order, so a repeat of this call signs nobody up twice.
            "id": f"order_{order_number}",
            "customer": {"id": "ada", "email": "ada@example.com", "name": "Ada"},
            "currency": "EUR",
            "interval": "1 month",
            "lines": [{"name": "Membership", "unit_price": "19.99"}],
            "payment_method": {"gateway": "stripe", "customer": "cus_123", "token": "pm_card_visa"},
            # With "charge", Duely would take the first payment itself.
            "first_cycle": "paid",
        }
    )
    print(f"{result.id} is {result.status}, and renews on {result.next_action_at:%d %B %Y}")


if __name__ == "__main__":
    try:
        asyncio.run(start_subscription(sys.argv[1] if len(sys.argv) > 1 else "1001"))
    except DuelyError as error:
        sys.exit(f"{error.code}: {error.message}")
