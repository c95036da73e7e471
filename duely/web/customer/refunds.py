"""What an order's refunds come to, as its customer needs to know it."""

from typing import NamedTuple

from duely.billing.answers import RefundStatus
from duely.billing.orders.cycle import Cycle
from duely.billing.payments.refunds import still_to_return


class Refunded(NamedTuple):
    made: int
    under_way: int
    failed: int
    """What no later refund has made good."""


def refunded(cycle: Cycle) -> Refunded:
    sums, failed = dict.fromkeys(RefundStatus, 0), sum(still_to_return(cycle).values())
    for refund in cycle.refunds:
        sums[refund.status] += refund.amount
    made, under_way = sums[RefundStatus.SUCCEEDED], sums[RefundStatus.PENDING]
    return Refunded(made, under_way, failed)
