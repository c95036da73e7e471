from typing import Annotated

from fastapi import Query, Response

from duely.billing.book_requests import ListUpcoming, Upcoming
from duely.operations.reports import figures, upcoming
from duely.operations.reports.month_end import Sheet
from duely.operations.reports.periods import Period
from duely.web.api.reading import new_router
from duely.web.dependencies import WithServices
from duely.web.downloads import month_end_file

router = new_router("Reports")


@router.get("/report")
async def show_report(
    services: WithServices, dates: Annotated[figures.Dates, Query()]
) -> figures.Report:
    """Recurring revenue, churn, recovery, declines and the forecast, for each currency."""
    return await figures.report(services, dates)


@router.get("/upcoming")
async def list_upcoming(
    services: WithServices, request: Annotated[ListUpcoming, Query()]
) -> Upcoming:
    """The payments to come, the soonest first, with the totals of all of them."""
    return await upcoming.list_upcoming(services, request)


@router.get(
    "/month-end/{sheet}",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
async def export_month_end(
    services: WithServices, sheet: Sheet, period: Annotated[Period, Query()]
) -> Response:
    """CSV for the books, from `since` to `until` inclusive."""
    return await month_end_file(services, sheet, period)
