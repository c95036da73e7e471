"""What the customer's pages and the staff console have in common."""

import base64
import hashlib
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from duely.operations.services import Services


class TurnedAway(Exception):
    """Ends a request early with this page."""

    def __init__(self, response: Response) -> None:
        self.response = response


def templates_in(folder: Path) -> Environment:
    return Environment(
        loader=FileSystemLoader(folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def policy_allowing(sheet: str) -> str:
    """A content security policy that allows this inline style sheet and nothing else."""
    digest = base64.b64encode(hashlib.sha256(sheet.encode()).digest()).decode()
    return (
        f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; frame-ancestors 'none'"
    )


def see_other(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def root_of(services: Services) -> str:
    """The path under which a proxy serves Duely, which is usually none."""
    return urlsplit(services.settings.web.base_url).path


async def posted_form(request: Request, most_fields: int = 50) -> dict[str, str]:
    """Without the empty fields."""
    fields = await request.form(max_files=0, max_fields=most_fields)
    return {name: text for name, value in fields.items() if (text := str(value).strip())}


def comes_from_here(request: Request) -> bool:
    return request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")


def set_private_cookie(
    response: Response,
    services: Services,
    name: str,
    value: str,
    path: str,
    max_age: int | None = None,
) -> None:
    secure = services.settings.web.base_url.startswith("https:")
    response.set_cookie(
        name, value, max_age, path=path, secure=secure, httponly=True, samesite="lax"
    )
