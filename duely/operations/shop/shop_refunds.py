"""Makes the refunds of one of the shop's orders and those in the ledger agree."""

from duely.billing.answers import RefundStatus
from duely.billing.events import Event, RefundReported
from duely.billing.payments.refunds import refundable
from duely.ledger.shop_orders import UnsentRefund
from duely.operations.shop.shop_turn import Turn
from duely.shops.comparison import compare_refunds, minor_of, shown_in_the_shop
from duely.shops.protocol import CHARGED_THROUGH_THE_SHOP, Order, Shop, ShopOrder, ShopRefund


async def sync_refunds(
    shop: Shop, turn: Turn, order: Order, held: ShopOrder
) -> tuple[list[str], UnsentRefund | None]:
    """Returns the differences that are left, and the first refund that staff could send."""
    references = {r.number: turn.reference("refunds", r.number) for r in turn.cycle.refunds}
    refunds = compare_refunds(turn.cycle, references, held)
    for number in shown_in_the_shop(turn.cycle, references, held):
        await _note_mail(shop, turn, held, number)
    too_large, unsent = await _report(turn, order, refunds.only_in_shop)
    for number, reference in references.items():
        if held.state == "paid" and (amount := refunds.only_in_ledger.get(reference)):
            async with turn.writing():
                await shop.record_refund(order, held, order.major(amount), reference)
            await _note_mail(shop, turn, held, number)
    moved_no_money = [_moved_no_money(order, each) for each in unsent]
    return refunds.differences + too_large + moved_no_money, next(iter(unsent), None)


async def _note_mail(shop: Shop, turn: Turn, held: ShopOrder, refund: int) -> None:
    if not turn.knows_it_mailed("refund", refund) and await shop.has_mailed(held, "refund"):
        turn.shop_mailed("refund", refund)


async def _report(
    turn: Turn, order: Order, refunds: list[ShopRefund]
) -> tuple[list[str], list[UnsentRefund]]:
    """Tells the ledger of those whose money has gone back, and returns the rest."""
    left, seen = refundable(turn.cycle), len(turn.cycle.refunds)
    events: dict[str, Event] = {}
    too_large, unsent = [], []
    for refund in refunds:
        amount = minor_of(refund, order.bill.currency)
        payments = [payment for payment, most in left.items() if most >= amount]
        if not payments:
            too_large.append(f"The shop refunded {refund.amount}, more than is left in Duely")
            continue
        left[attempt := payments[0]] -= amount
        if (paid := turn.cycle.attempt(attempt)) and not refund.through_gateway:
            unsent.append(
                UnsentRefund(
                    amount=amount,
                    attempt=paid.number,
                    can_be_sent=paid.method.gateway != CHARGED_THROUGH_THE_SHOP,
                    refunds_seen=seen,
                )
            )
            continue
        events[f"shop/refund/{order.number}/{refund.id}"] = RefundReported(
            ticket=order.ticket.model_copy(update={"attempt": attempt}),
            refund=None,
            gateway_id=None,
            amount=amount,
            status=RefundStatus.SUCCEEDED,
            origin="shop",
        )
    if events:
        await turn.post_events(events)
    return too_large, unsent


def _moved_no_money(order: Order, refund: UnsentRefund) -> str:
    ticket, major = order.ticket, order.major(refund["amount"])
    which = f"--cycle {ticket.cycle}" + (f" --change {ticket.change}" if ticket.change else "")
    first = "" if refund["can_be_sent"] else "remove it there, and only then "
    return (
        f"The shop shows a refund of {major} {order.bill.currency} that has not been sent through "
        f"{order.gateway}. If it repeats an earlier one, remove it there or dismiss this alert. "
        "If it was made in the gateway's dashboard, wait for the gateway to report it. "
        f"Otherwise {first}send it from the console or with "
        f"`duely refund {order.subscription} {which} --amount {major}`, or add `--outside` if the "
        "money has gone back another way"
    )
