"""Where gateways send their webhooks."""

import structlog
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response

from duely.billing.errors import Problem
from duely.gateways.protocol import BadSignature
from duely.operations.payments.gateway_news import receive_webhook
from duely.web.dependencies import WithServices

router = APIRouter(include_in_schema=False)

log = structlog.get_logger()


@router.post("/webhooks/{gateway}")
async def gateway_webhook(gateway: str, request: Request, services: WithServices) -> Response:
    try:
        await receive_webhook(services, gateway, request.headers, await request.body())
    except BadSignature as error:
        # The cause can name a setting, so it is for the merchant's log and not for the caller.
        log.warning("a webhook was refused", gateway=gateway, cause=str(error))
        problem = Problem(code="bad_signature", message="The signature is missing, wrong or stale")
        return JSONResponse({"error": problem.model_dump()}, 400)
    # Older Adyen accounts insist on this body, and no gateway minds it.
    return PlainTextResponse("[accepted]")
