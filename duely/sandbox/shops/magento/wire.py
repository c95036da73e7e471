"""Magento's way with errors, figures and searches."""

import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

from starlette.responses import JSONResponse

from duely.sandbox.shops.door import Refusal
from duely.sandbox.store import Row

_FILTER = re.compile(r"searchCriteria\[filter_groups\]\[(\d+)\]\[filters\]\[\d+\]\[field\]")


def error(status: int, message: str, parameters: Any = None) -> Refusal:
    return Refusal(
        status, {"message": message} | ({"parameters": parameters} if parameters else {})
    )


def no_such(id: str) -> Refusal:
    message = "No such entity with %fieldName = %fieldValue"
    return error(404, message, {"fieldName": "id", "fieldValue": id})


def required(field: str) -> Refusal:
    return error(400, '"%fieldName" is required. Enter and try again.', {"fieldName": field})


def exact(row: Row, name: str) -> Decimal:
    return Decimal(str(row.get(name, 0)))


def as_text(figure: Decimal) -> str:
    return str(round(figure, 2) if round(figure, 2) == figure else figure.normalize())


def search(rows: list[Row], query: dict[str, str]) -> JSONResponse:
    """A row must pass one filter of each group."""
    groups = defaultdict(list)
    for name, field in query.items():
        if found := _FILTER.fullmatch(name):
            filter = name.removesuffix("[field]")
            condition = query.get(f"{filter}[condition_type]", "eq")
            groups[found[1]].append((field, condition, query[f"{filter}[value]"]))
    for filters in groups.values():
        rows = [row for row in rows if any(_passes(row, *each) for each in filters)]
    if query.get("searchCriteria[sortOrders][0][direction]") == "DESC":
        rows = rows[::-1]
    size = int(query.get("searchCriteria[pageSize]", len(rows) + 1))
    # Past the end, the last page comes again.
    page = min(int(query.get("searchCriteria[currentPage]", 1)) - 1, max(len(rows) - 1, 0) // size)
    return JSONResponse({"items": rows[page * size : (page + 1) * size], "total_count": len(rows)})


def _passes(row: Row, field: str, condition: str, value: str) -> bool:
    held = str(row.get(field))
    match condition:
        case "gteq":
            return held >= value
        case "like":
            return held.startswith(value.removesuffix("%"))
        case "nin":
            return held not in value.split(",")
        case _:
            return held == value
