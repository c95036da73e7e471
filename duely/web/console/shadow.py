"""The shadow run of one dormant import."""

from fastapi import Response

from duely.billing.values import Id
from duely.operations.imports.shadow import shadow
from duely.web.console.access import WithVisit, new_router

router = new_router()


@router.get("/subscriptions/{id}/shadow")
async def show_shadow(visit: WithVisit, id: Id) -> Response:
    return await visit.page("shadow", id=id, report=await shadow(visit.services, [id]))
