from duely.gateways.news import PaymentChanged
from duely.operations.relay import Channel
from duely.operations.services import Services

CHANNELS: list[Channel] = []


async def heard_of(services: Services, gateway: str, news: PaymentChanged) -> bool:
    """Takes news of a page that only saves a method. False if it is about no such page."""
    return False
