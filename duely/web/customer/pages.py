"""Renders a page in the merchant's colours and the reader's language, a failure too."""

from collections.abc import Callable, Coroutine
from functools import cache
from pathlib import Path
from typing import Any

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from markupsafe import Markup
from starlette.exceptions import HTTPException

from duely.billing.errors import DuelyError, InvalidInput, NotFound
from duely.notify.formats import ink_on
from duely.notify.languages import Language, translating
from duely.operations.services import Services
from duely.web.language import language_of, speak
from duely.web.pages import TurnedAway, policy_allowing, root_of, templates_in

log = structlog.get_logger()

_FOLDER = Path(__file__).with_name("templates")
_TEMPLATES = templates_in(_FOLDER)


class CustomerRoute(APIRoute):
    """Answers a failure with a page for a person, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            speak(request, None)
            try:
                return await handle(request)
            except TurnedAway as refusal:
                return refusal.response
            except (NotFound, RequestValidationError):
                return problem(request, 404, "missing")
            except (InvalidInput, HTTPException):
                return problem(request, 400, "wrong_form")
            except DuelyError as error:
                log.warning("a customer's page is unavailable", cause=error.message)
                return problem(request, 503, "unavailable")

        return handler


def problem(request: Request, status: int, name: str) -> HTMLResponse:
    return page(request.app.state.services, language_of(request), "problem", status, problem=name)


def page(
    services: Services, language: Language, template: str, status: int = 200, /, **facts: Any
) -> HTMLResponse:
    settings = services.settings
    style, policy = _style(settings.merchant.colour)
    layout = translating(_TEMPLATES, language).get_template(f"{template}.html")
    html = layout.render(
        facts, language=language, merchant=settings.merchant, style=style, root=root_of(services)
    )
    return HTMLResponse(html, status, {"content-security-policy": policy, "x-robots-tag": "none"})


@cache
def _style(colour: str) -> tuple[Markup, str]:
    """The style sheet, and a content security policy that allows it and a logo alone."""
    sheet = (_FOLDER / "style.css").read_text(encoding="utf-8")
    sheet = f":root {{ --brand: {colour}; --on-brand: {ink_on(colour)}; }}\n{sheet}"
    # No form-action: browsers apply it to the redirect to the gateway, whose address varies.
    return Markup(sheet), f"{policy_allowing(sheet)}; img-src * data:"
