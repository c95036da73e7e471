"""Files that are sent as they are written."""

from collections.abc import AsyncIterator

from fastapi.responses import StreamingResponse

from duely.operations.reports.month_end import Sheet, csv_of
from duely.operations.reports.periods import Period
from duely.operations.services import Services


async def month_end_file(services: Services, sheet: Sheet, period: Period) -> StreamingResponse:
    pieces = csv_of(services, sheet, period)
    # Before the status goes out, so that an outage is an error and not an empty file.
    first = await anext(pieces)

    async def body() -> AsyncIterator[str]:
        yield first
        async for piece in pieces:
            yield piece

    name = f"{sheet}_{period.since}_{period.until}.csv"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(body(), headers=headers, media_type="text/csv")
