"""The sandbox as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette

from duely.sandbox.accounts import STAND_INS
from duely.sandbox.config import Config
from duely.sandbox.control import Control
from duely.sandbox.front_door import FrontDoor
from duely.sandbox.hosted import HostedPages
from duely.sandbox.shops import shop_routes
from duely.sandbox.world import World


def create_app(latency: float = 0, state_file: Path | str | None = None) -> Starlette:
    world = World(Config(latency=latency), Path(state_file) if state_file else None)
    gateways = {stand_in.name: stand_in(world) for stand_in in STAND_INS}

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await world.close()

    return Starlette(
        routes=[
            *(route for gateway in gateways.values() for route in FrontDoor(gateway).routes()),
            *HostedPages(world, gateways).routes(),
            *Control(world, gateways).routes(),
            *shop_routes(world),
        ],
        lifespan=lifespan,
    )
