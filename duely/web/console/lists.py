"""The overview, the search and the lists."""

import asyncio

from fastapi import Response

from duely.billing.orders.cycle import CycleStatus
from duely.billing.payments.methods import MANUAL
from duely.billing.subscriptions.status import Status
from duely.operations.support import lists
from duely.web.console.access import WithVisit, new_router

LATEST = 10

router = new_router()


@router.get("")
async def overview(visit: WithVisit) -> Response:
    totals, latest = await asyncio.gather(
        lists.totals(visit.services), lists.renewals(visit.services, lists.RenewalFilter())
    )
    return await visit.page("overview", totals=totals, rows=latest[:LATEST])


@router.get("/subscriptions")
async def find(visit: WithVisit) -> Response:
    search = visit.query(lists.Search)
    found = await lists.find(visit.services, search)
    if search.q and search.page == 1 and len(found) == 1:
        return visit.go(f"/subscriptions/{found[0].subscription.id}")
    return await visit.page("subscriptions", rows=found, statuses=list(Status))


@router.get("/renewals")
async def renewals(visit: WithVisit) -> Response:
    return await visit.page(
        "renewals",
        rows=await lists.renewals(visit.services, visit.query(lists.RenewalFilter)),
        statuses=list(CycleStatus),
        gateways=[*sorted(visit.services.settings.gateways), MANUAL],
    )


@router.get("/dunning")
async def dunning(visit: WithVisit) -> Response:
    rows = await lists.dunning_queue(visit.services, visit.query(lists.Search))
    return await visit.page("dunning", rows=rows)


@router.get("/upcoming")
async def upcoming(visit: WithVisit) -> Response:
    rows = await lists.upcoming(visit.services, visit.query(lists.Paging))
    return await visit.page("upcoming", rows=rows)
