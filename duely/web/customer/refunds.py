"""What an order's refunds come to, as its customer needs to know it."""

from typing import NamedTuple

from duely.billing.answers import RefundStatus
from duely.billing.orders.cycle import Cycle


class Refunded(NamedTuple):
    made: int
    under_way: int
    failed: int
    """What no later refund has made good."""
    is_whole: bool


def refunded(cycle: Cycle) -> Refunded:
    sums, failed = dict.fromkeys(RefundStatus, 0), 0
    corrected = {refund.instead_of for refund in cycle.refunds}
    for refund in cycle.refunds:
        sums[refund.status] += refund.amount
        # A refund that follows a failed one is taken for another try at it.
        failed = max(failed - refund.amount, 0)
        if not (refund.stands or refund.number in corrected):
            failed += refund.amount
    made, under_way = sums[RefundStatus.SUCCEEDED], sums[RefundStatus.PENDING]
    return Refunded(made, under_way, failed, bool(made) and not under_way and cycle.money_held <= 0)
