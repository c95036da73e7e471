"""The card forms of gateways that host no page. They save a card and never move money."""

from typing import Any
from urllib.parse import urlsplit

import structlog
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader
from limits import RateLimitItemPerHour

from duely.billing.answers import Paid
from duely.billing.payments.methods import PaymentMethod
from duely.gateways.forms import OwnForm, Visit
from duely.gateways.news import PaymentChanged
from duely.gateways.protocol import GatewayError, TryLater
from duely.notify.languages import Language, translating
from duely.operations.payments.setup_pages import handle_notification
from duely.web.dependencies import WithServices
from duely.web.language import speak
from duely.web.rate_limit import count_try

router = APIRouter(include_in_schema=False)
log = structlog.get_logger()

_TEMPLATES = Environment(loader=PackageLoader("duely", "gateways"), autoescape=True)
_HEADERS = {
    # 3D Secure loads each issuer's own page, so scripts and frames cannot be listed.
    "content-security-policy": "frame-ancestors 'none'; base-uri 'none'; object-src 'none'",
    "referrer-policy": "strict-origin",
}
# Each try asks an issuer about a card, which is what someone with stolen numbers wants.
_TRIES = RateLimitItemPerHour(10)


@router.api_route("/gateways/{name}/{ticket}", methods=["GET", "POST"])
async def card_form(name: str, ticket: str, request: Request, services: WithServices) -> Response:
    gateway = services.gateways.get(name)
    language = speak(request, gateway.locale_in(ticket) if isinstance(gateway, OwnForm) else None)
    _ = language.gettext
    if not isinstance(gateway, OwnForm) or not (visit := gateway.visit(ticket)):
        expired = _("This page has expired. Open your link again.")
        return _page(language, "form.html", 404, problem=expired)

    def refusal(status: int, problem: str) -> Response:
        return _page(language, "form.html", status, visit=visit, problem=problem)

    status, problem = 200, ""
    try:
        if request.method == "POST":
            if await count_try(request, _TRIES, "card", visit.reference):
                return refusal(429, _("Too many cards were tried. Try again in an hour."))
            fields = await request.form(max_files=0)
            saved = await gateway.submit(visit, {key: str(value) for key, value in fields.items()})
            if isinstance(saved, PaymentMethod):
                await handle_notification(services, name, _news_of(visit, saved))
            if saved:
                return RedirectResponse(visit.return_url, 303, _HEADERS)
            status, problem = 402, _("That card was not accepted. Try another.")
        address = urlsplit(services.settings.web.base_url)
        values = await gateway.form_values(visit, f"{address.scheme}://{address.netloc}")
    except (GatewayError, TryLater) as error:
        log.warning("card form failed", gateway=name, reason=str(error))
        return refusal(503, _("Cards cannot be saved just now. Try again in a few minutes."))
    return _page(language, f"{name}/form.html", status, visit=visit, problem=problem, **values)


def _news_of(visit: Visit, method: PaymentMethod) -> PaymentChanged:
    answer = Paid(gateway_id=visit.page_id, card=method.card, saved_method=method)
    return PaymentChanged(id=visit.reference, reference=visit.reference, answer=answer)


def _page(language: Language, template: str, status: int, **values: Any) -> Response:
    html = (
        translating(_TEMPLATES, language).get_template(template).render(values, language=language)
    )
    return HTMLResponse(html, status, _HEADERS)
