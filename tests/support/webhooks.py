import asyncio
import base64

from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.support.servers import eventually

SECRET, OLD_SECRET = ("whsec_" + base64.b64encode(c * 32).decode() for c in (b"n", b"o"))


class Receiver:
    """Checks each signature with the specification's own library."""

    def __init__(self, secret=SECRET):
        self.secret, self.status, self.events, self.calls = secret, 204, [], 0
        self.awake = asyncio.Event()
        self.awake.set()
        self.app = Starlette(routes=[Route("/", self.take, methods=["POST"])])

    async def take(self, request):
        event = Webhook(self.secret).verify(await request.body(), dict(request.headers))
        assert event["id"] == request.headers["webhook-id"]
        self.calls += 1
        await self.awake.wait()
        if self.status == 204:
            self.events.append(event)
        return Response(status_code=self.status, headers={"Location": "/"})

    async def has(self, count):
        async def enough():
            return len(self.events) >= count

        await eventually(enough)
        return self.events

    async def has_all(self, api):
        feed = (await api.get("/v1/events?limit=500")).json()["data"]
        assert len(feed) > 3

        async def nothing_missing():
            of_subscriptions = (event for event in self.events if event["data"]["subscription"])
            return {event["id"] for event in of_subscriptions} == {event["id"] for event in feed}

        await eventually(nothing_missing)
