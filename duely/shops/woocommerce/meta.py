"""The marks that Duely leaves in the metadata of orders, lines and refunds."""

from duely.shops.rest import Json

REFERENCE = "_duely_order"
REFUND_REFERENCE = "_duely_refund"
LINE = "_duely_line"
SHOP_TOTAL = "_duely_total_with_shop_tax"
"""Written last, so it also says that the order is finished."""
UNMAILED = "_duely_unmailed"
"""A status that the order came to with no mail to the customer."""
SHIPS_UNPAID = "_duely_ships_unpaid"
"""Cash on delivery, for which `processing` proves no payment."""


def meta(values: Json) -> list[Json]:
    return [{"key": key, "value": value} for key, value in values.items()]


def meta_of(row: Json) -> Json:
    return {entry["key"]: entry["value"] for entry in row["meta_data"]}
