"""Puts the web process together."""

from fastapi import FastAPI

from duely.operations.services import Services
from duely.web import api, console, customer, gateway_pages, gateway_webhooks, shop_webhooks
from duely.web.rate_limit import new_limiter


def create_app(services: Services) -> FastAPI:
    app = FastAPI(title="Duely", docs_url=None, redoc_url=None)
    app.state.services = services
    app.state.limiter = new_limiter()
    for part in (api, gateway_webhooks, gateway_pages, shop_webhooks, customer, console):
        app.include_router(part.router)
    return app
