"""What happens to an API call around its handler: limits, faults, latency and idempotency."""

import asyncio
import hashlib
import json
import logging
import time
from contextvars import ContextVar
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from duely.sandbox.faults import Fault
from duely.sandbox.stand_in import Call, Endpoint, Rejected, Reply, StandIn

_hanging_up = ContextVar("hanging_up", default=False)
# Uvicorn reports an unfinished response as an error, and this one is on purpose.
logging.getLogger("uvicorn.error").addFilter(lambda _: not _hanging_up.get())


class HangUp(Response):
    """ASGI cannot close a connection, but a server must when a response is left unfinished."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _hanging_up.set(True)
        await send({"type": "http.response.start", "status": 200, "headers": []})


class _RateLimit:
    """A bucket that holds one second's worth of requests."""

    def __init__(self) -> None:
        self._used = 0.0
        self._at = time.monotonic()

    def admits(self, per_second: float | None) -> bool:
        if per_second is None:
            return True
        now = time.monotonic()
        self._used = max(0, min(self._used, max(per_second, 1)) - (now - self._at) * per_second)
        self._at = now
        if self._used + 1 > max(per_second, 1):
            return False
        self._used += 1
        return True


class FrontDoor:
    def __init__(self, gateway: StandIn) -> None:
        self._gateway = gateway
        self._world = gateway.world
        self._limit = _RateLimit()

    def routes(self) -> list[Route]:
        gateway = self._gateway
        return gateway.browser_routes() + [
            Route(gateway.prefix + each.path, partial(self._serve, each), methods=[each.method])
            for each in gateway.endpoints()
        ]

    async def _serve(self, endpoint: Endpoint, request: Request) -> Response:
        gateway, world = self._gateway, self._world
        keyed = gateway.key_window and request.method == "POST"
        key = request.headers.get(gateway.key_header) if keyed else None
        try:
            call = Call(request, gateway.parse(request, await request.body()), key)
        except (ValueError, TypeError, ClientDisconnect):
            return self._response(gateway.trouble("malformed"))
        if not gateway.authorized(call):
            return self._response(gateway.trouble("unauthorized"))
        if not self._limit.admits(world.config.requests_per_second):
            return self._response(gateway.trouble("rate_limit"))

        fault = None
        if world.faults:
            kind = gateway.kind_of(endpoint, call)
            fault = world.faults.take(gateway.name, kind, gateway.subscription_of(call))
        if fault and fault.fault in ("unauthorized", "rate_limit", "down"):
            return self._response(gateway.trouble(fault.fault))

        response = await self._once_per_key(endpoint, call, fault)
        await world.commit()
        if fault:
            await fault.hang("after")
        return HangUp() if fault and fault.fault == "lose_reply" else response

    async def _once_per_key(self, endpoint: Endpoint, call: Call, fault: Fault | None) -> Response:
        gateway, keys = self._gateway, self._world.keys
        if not (call.key and gateway.key_window):
            return (await self._run(endpoint, call, fault))[0]

        key = f"{gateway.name}/{call.key}"
        sent = call.request.scope["path"].encode() + await call.request.body()
        digest = hashlib.sha256(sent).hexdigest()
        if key in keys.in_flight:
            return self._response(gateway.trouble("key_in_use"))
        if first := keys.recall(key, gateway.key_window):
            if first["digest"] != digest:
                return self._response(gateway.trouble("key_reused"))
            return self._response(Reply(first["body"], first["status"], gateway.replay_headers))

        keys.in_flight.add(key)
        try:
            response, ran = await self._run(endpoint, call, fault)
        finally:
            keys.in_flight.remove(key)
        if ran:
            body = bytes(response.body).decode()
            reply = {"digest": digest, "status": response.status_code, "body": body}
            keys.remember(key, gateway.subscription_of(call), reply)
        return response

    async def _run(
        self, endpoint: Endpoint, call: Call, fault: Fault | None
    ) -> tuple[Response, bool]:
        """The response, and whether the request got far enough for its key to be used up."""
        if latency := self._world.config.latency:
            await asyncio.sleep(latency)
        if fault:
            await fault.hang("before")
        name = fault and fault.fault
        if name == "error_500":
            return self._response(self._gateway.trouble("error_500")), True
        try:
            reply = endpoint.handle(call)
        except Rejected as rejection:
            return self._response(rejection.reply), False
        if name == "error_500_after_charge":
            reply = self._gateway.trouble("error_500")
        return self._response(reply), True

    def _response(self, reply: Reply) -> Response:
        body = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
        return Response(body, reply.status, reply.headers, self._gateway.media_type)
