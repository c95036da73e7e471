"""Puts the web process together."""

from fastapi import FastAPI

from duely.operations.services import Services
from duely.web import api, console, customer, gateway_pages, gateway_webhooks, shop_webhooks


def create_app(services: Services) -> FastAPI:
    app = FastAPI(title="Duely", docs_url=None, redoc_url=None)
    app.state.services = services
    for part in (api, gateway_webhooks, gateway_pages, shop_webhooks, customer, console):
        app.include_router(part.router)
    return app
