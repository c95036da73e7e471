"""What an action came to, carried over its redirect and shown once.

It is in no address, so Back, a reload or a pasted link cannot bring it up again.
"""

from typing import Any, NamedTuple

from fastapi import Request, Response

from duely.operations.access import links
from duely.operations.services import Services
from duely.web.pages import set_private_cookie

_COOKIE = "duely_notice"
_LIFE_SECONDS = 60


class Notice(NamedTuple):
    name: str
    facts: dict[str, Any]
    """Amounts and dates of the outcome, as JSON."""


async def leave(response: Response, services: Services, path: str, notice: Notice) -> None:
    """For the next page at or under this path."""
    signed = await links.sign(services, "notice", *notice)
    set_private_cookie(response, services, _COOKIE, signed, path, _LIFE_SECONDS)


async def left_for(request: Request, services: Services) -> Notice | None:
    signed = request.cookies.get(_COOKIE)
    facts = await links.verified(services, "notice", signed) if signed else None
    return Notice(*facts) if facts else None


def forget(response: Response, path: str) -> None:
    response.delete_cookie(_COOKIE, path)
