"""Serves the script that stands in for a gateway's embedded card fields."""

import hashlib
from base64 import b64encode
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

_SCRIPT = Path(__file__).with_suffix(".js")


def script_route(path: str) -> Route:
    async def serve(_: Request) -> FileResponse:
        return FileResponse(_SCRIPT, headers={"access-control-allow-origin": "*"})

    return Route(path, serve)


def script_integrity() -> str:
    return f"sha256-{b64encode(hashlib.sha256(_SCRIPT.read_bytes()).digest()).decode()}"
