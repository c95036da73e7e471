"""A refund takes tax out of the shop's report only if it names the lines of its order."""

from decimal import ROUND_HALF_UP, Decimal

from duely.gateways.replies import Json
from duely.gateways.woopayments.shop import meta_of


def refund_lines(order: Json, amount: Decimal, left: Decimal) -> list[Json]:
    """Each line's share. Checkout's own order gets none, since it can hold other goods too."""
    if "_duely_order" not in meta_of(order):
        return []
    total = Decimal(order["total"])

    def share(figure: str) -> str:
        """Of what is left before and after, so that the shares of several refunds add up."""
        whole = Decimal(figure or 0)
        before, after = (
            (whole * rest / total).quantize(whole, ROUND_HALF_UP) for rest in (left, left - amount)
        )
        return format(before - after, "f")

    return [
        {
            "id": line["id"],
            "quantity": line.get("quantity", 0) if amount == left else 0,
            "refund_total": share(line["total"]),
            "refund_tax": [
                {"id": tax["id"], "refund_total": share(tax["total"])} for tax in line["taxes"]
            ],
        }
        for kind in ("line_items", "shipping_lines", "fee_lines")
        for line in order[kind]
    ]
