"""Renders a page in the merchant's colours, and turns a failure into one."""

import base64
import hashlib
from collections.abc import Callable, Coroutine
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from duely.billing.errors import NotFound, Unavailable
from duely.notify.formats import ink_on
from duely.operations.services import Services

log = structlog.get_logger()

_FOLDER = Path(__file__).with_name("templates")
_TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


class TurnedAway(Exception):
    """Ends a request early with this page."""

    def __init__(self, response: Response) -> None:
        self.response = response


class CustomerRoute(APIRoute):
    """Answers a failure with a page for a person, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            services = request.app.state.services
            try:
                return await handle(request)
            except TurnedAway as refusal:
                return refusal.response
            except (NotFound, RequestValidationError):
                return page(services, "problem", 404, problem="missing")
            except Unavailable as error:
                log.warning("a customer's page is unavailable", cause=error.message)
                return page(services, "problem", 503, problem="unavailable")

        return handler


def page(services: Services, template: str, status: int = 200, /, **facts: Any) -> HTMLResponse:
    settings = services.settings
    style, policy = _style(settings.merchant.colour)
    html = _TEMPLATES.get_template(f"{template}.html").render(
        facts, merchant=settings.merchant, style=style, root=root_of(services)
    )
    return HTMLResponse(html, status, {"content-security-policy": policy, "x-robots-tag": "none"})


def see_other(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def root_of(services: Services) -> str:
    """The path under which a proxy serves Duely, which is usually none."""
    return urlsplit(services.settings.web.base_url).path


@cache
def _style(colour: str) -> tuple[Markup, str]:
    """The style sheet, and a content security policy that allows it and a logo alone."""
    sheet = (_FOLDER / "style.css").read_text(encoding="utf-8")
    sheet = f":root {{ --brand: {colour}; --on-brand: {ink_on(colour)}; }}\n{sheet}"
    digest = base64.b64encode(hashlib.sha256(sheet.encode()).digest()).decode()
    # No form-action: browsers apply it to the redirect to the gateway, whose address varies.
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src * data:; "
        "base-uri 'none'; frame-ancestors 'none'"
    )
    return Markup(sheet), policy
