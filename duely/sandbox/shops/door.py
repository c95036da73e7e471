"""What happens to a shop's API call around its handler: credentials, faults and latency."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, cast

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from duely.sandbox.faults import CallKind, Fault, Faults
from duely.sandbox.front_door import HangUp
from duely.sandbox.store import Row
from duely.sandbox.world import World

ShopCallKind = Literal["create", "read", "update", "refund"]
Trouble = Literal["malformed", "unauthorized", "rate_limit", "down", "error_500"]


class ShopFault(Fault):
    call: ShopCallKind | Literal["any"] = "create"  # type: ignore[assignment]
    midway: bool = False
    """A `hang` or `error_500` strikes while WooCommerce holds an empty, pending order."""


class Refusal(Exception):
    def __init__(self, status: int, body: Row) -> None:
        self.response = JSONResponse(body, status)


@dataclass(frozen=True)
class Call:
    request: Request
    body: Row
    midway: Callable[[], Awaitable[None]]
    """For a handler to await where the real shop's work is visible but unfinished."""

    @property
    def id(self) -> str:
        return str(self.request.path_params.get("id", ""))

    @property
    def query(self) -> dict[str, str]:
        return dict(self.request.query_params)


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    kind: ShopCallKind
    handle: Callable[[Call], Awaitable[Response]]


class StandInShop(ABC):
    name: ClassVar[str]
    credentials: ClassVar[dict[str, Any]]

    @abstractmethod
    def endpoints(self) -> list[Endpoint]: ...

    @abstractmethod
    def authenticate(self, request: Request) -> None:
        """Raises Refusal."""

    @abstractmethod
    def subscription_of(self, call: Call) -> str | None:
        """Whose call this is, so that a test's faults hit only its own subscription."""

    @abstractmethod
    def trouble(self, trouble: Trouble) -> Refusal:
        """This shop's way of saying it."""

    # What tests read, and what the shop's staff do.

    @abstractmethod
    def record(self) -> list[Row]: ...

    @abstractmethod
    def mark_paid(self, id: str, transaction_id: str) -> None: ...

    @abstractmethod
    def cancel(self, id: str) -> None: ...

    @abstractmethod
    def refund_by_staff(self, id: str, amount: str, through_gateway: bool) -> None: ...


class Door:
    def __init__(self, world: World, faults: Faults, shop: StandInShop) -> None:
        self._world = world
        self._faults = faults
        self._shop = shop

    def routes(self) -> list[Route]:
        return [
            Route(endpoint.path, partial(self._serve, endpoint), methods=[endpoint.method])
            for endpoint in self._shop.endpoints()
        ]

    async def _serve(self, endpoint: Endpoint, request: Request) -> Response:
        fault: ShopFault | None = None

        async def midway() -> None:
            if fault and fault.midway:
                await self._strike(fault)

        try:
            call = Call(request, await self._body(request), midway)
            self._shop.authenticate(request)
            fault = self._fault_for(endpoint, call)
            await asyncio.sleep(self._world.config.latency)
            if fault and not fault.midway:
                await self._strike(fault)
            response = await endpoint.handle(call)
        except Refusal as refusal:
            response = refusal.response
        await self._world.commit()
        if fault:
            await fault.hang("after")
        if fault and fault.fault == "error_500_after_charge":
            return self._shop.trouble("error_500").response
        return HangUp() if fault and fault.fault == "lose_reply" else response

    async def _body(self, request: Request) -> Row:
        with suppress(ValueError, TypeError, ClientDisconnect):
            return dict(json.loads(await request.body() or "{}"))
        raise self._shop.trouble("malformed")

    def _fault_for(self, endpoint: Endpoint, call: Call) -> ShopFault | None:
        if not self._faults:
            return None
        shop, kind = self._shop, cast(CallKind, endpoint.kind)
        fault = self._faults.take(shop.name, kind, shop.subscription_of(call))
        return cast(ShopFault | None, fault)

    async def _strike(self, fault: ShopFault) -> None:
        if fault.fault in ("unauthorized", "rate_limit", "down", "error_500"):
            raise self._shop.trouble(fault.fault)
        await fault.hang("before")
