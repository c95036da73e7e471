from contextlib import asynccontextmanager

import httpx2

from duely.operations.access.api_keys import create_key
from duely.web.app import create_app
from tests.support.servers import serving


def bearing(key):
    return {"Authorization": f"Bearer {key}"}


@asynccontextmanager
async def open_api(stack):
    """A client of a new web process on this stack, with a full key named `shop`."""
    headers = bearing(await create_key(stack.services, "shop"))
    async with (
        serving(create_app(stack.services)) as url,
        httpx2.AsyncClient(base_url=url, headers=headers, timeout=60) as http,
    ):
        yield http


def error_of(response):
    """(status, code)"""
    error = response.json()["error"]
    assert error.keys() == {"code", "message"}
    return response.status_code, error["code"]
