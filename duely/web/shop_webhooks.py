"""Where the shop says that one of its orders has changed."""

from fastapi import APIRouter, Request

from duely.operations.shop.shop_changes import receive_woocommerce_webhook
from duely.web.dependencies import WithServices

router = APIRouter(include_in_schema=False)


# WooCommerce counts only a 200 as an answer to the ping that greets a new webhook.
@router.post("/webhooks/shop/woocommerce", status_code=200)
async def woocommerce_webhook(request: Request, services: WithServices) -> None:
    await receive_woocommerce_webhook(services, request.headers, await request.body())
