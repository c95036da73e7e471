"""The overview, the search and the lists."""

import asyncio
from typing import get_args

from fastapi import Response

from duely.billing.errors import InvalidInput
from duely.billing.orders.cycle import CycleStatus
from duely.billing.payments.methods import MANUAL
from duely.billing.subscriptions.status import Status
from duely.operations.support import lists
from duely.web.console.access import WithVisit, new_router
from duely.web.console.filters import keeping_the_form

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
    async with keeping_the_form(visit, "subscriptions", statuses=list(Status)):
        search = visit.query(lists.Search)
    found = await lists.find(visit.services, search)
    if search.q and search.page == 1 and len(found) == 1:
        return visit.go(f"/subscriptions/{found[0].subscription.id}")
    return await visit.page("subscriptions", rows=found, statuses=list(Status))


@router.get("/renewals")
async def renewals(visit: WithVisit) -> Response:
    gateways = [*sorted(visit.services.settings.gateways), MANUAL]
    form = {"statuses": list(CycleStatus), "gateways": gateways}
    async with keeping_the_form(visit, "renewals", **form):
        wanted = visit.query(lists.RenewalFilter)
        rows = await lists.renewals(visit.services, wanted)
        # One that is no longer configured can still have cycles.
        if not rows and wanted.gateway not in (None, *gateways):
            raise InvalidInput(f"gateway: must be one of {', '.join(gateways)}")
    return await visit.page("renewals", rows=rows, **form)


@router.get("/dunning")
async def dunning(visit: WithVisit) -> Response:
    statuses = get_args(lists.Overdue)
    async with keeping_the_form(visit, "dunning", statuses=statuses):
        wanted = visit.query(lists.DunningFilter)
    rows = await lists.dunning_queue(visit.services, wanted)
    return await visit.page("dunning", rows=rows, statuses=statuses)
