from duely.billing.values import Id
from duely.operations.notifications import webhook_queue
from duely.operations.notifications.webhook_queue import EndpointView, Queued, Replay
from duely.web.api.reading import new_router
from duely.web.dependencies import WithServices

router = new_router("Webhooks")


@router.get("/webhooks")
async def list_endpoints(services: WithServices) -> list[EndpointView]:
    """The endpoints in the settings, and what each has yet to take."""
    return await webhook_queue.list_endpoints(services)


@router.post("/webhooks/{endpoint}/retry")
async def retry_webhooks(services: WithServices, endpoint: Id) -> Queued:
    """Sends now all that the endpoint has not taken, and clears its alert."""
    return await webhook_queue.retry(services, endpoint)


@router.post("/webhooks/{endpoint}/replay")
async def replay_webhooks(services: WithServices, endpoint: Id, which: Replay) -> Queued:
    """Sends past events again under their own IDs, whether or not they were taken before."""
    return await webhook_queue.replay(services, endpoint, which)
