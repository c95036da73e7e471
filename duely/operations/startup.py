"""What a worker or the web process refuses to start without."""

from duely.operations.services import Services


async def require_sound_settings(services: Services) -> None:
    services.gateways  # noqa: B018
