"""What a route can ask for."""

from typing import Annotated

from fastapi import Depends, Request

from duely.operations.services import Services


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


WithServices = Annotated[Services, Depends(_services)]
