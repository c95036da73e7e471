"""Where a subscription stands in WooCommerce, and the requests that lock it.

A locked subscription is renewed by hand and has no next payment. It stays active, so its customer
keeps their role, and Subscriptions offers no Reactivate, Pay, Renew now or Change payment.
"""

from datetime import datetime, timedelta
from decimal import Decimal

from duely.imports.entries import Json
from duely.imports.old_system import BillKind, BillState, OldBill, OldSystem
from duely.imports.woocommerce import TOOK_OVER
from duely.imports.woocommerce_api import moment

_NEXT_PAYMENT, _WAS_MANUAL = "_duely_next_payment", "_duely_manual_renewal"

REACTIVATE = {"transition_status": "active"}
"""Unlike setting the status, this gives the role back. It also sets a next payment."""
CANCEL = {"transition_status": "cancelled"}
CANCEL_ORDER = {"status": "cancelled"}
ORDER_FIELDS = (
    "id,number,order_type,status,currency,total,total_tax,payment_method,meta_data,"
    "date_created_gmt,date_modified_gmt,date_paid_gmt"
)
CHANGE_FIELDS = (
    "id,resubscribed_from,date_modified_gmt,status,next_payment_date_gmt,last_payment_date_gmt"
)

_RUNNING = ("active", "pending", "on-hold")
_ALIVE = (*_RUNNING, "pending-cancel")
_BY_THE_CUSTOMER = "Subscription cancelled by the subscriber from their account page."
"""The note is the only sign of who cancelled, and a shop in another language translates it."""
_PAYMENT_TAKES = timedelta(minutes=10)
_KINDS: dict[str, BillKind] = {"parent_order": "first", "switch_order": "change"}
_STATES: dict[str, BillState] = {
    "processing": "paid",
    "completed": "paid",
    "on-hold": "at_the_bank",
    "pending": "payable",
    "failed": "payable",
    "refunded": "refunded",
    "cancelled": "cancelled",
    "trash": "cancelled",
    "checkout-draft": "cancelled",
}


def lock(body: Json, taker: str) -> Json:
    """What it overwrites goes into meta, the first time only."""
    meta = {TOOK_OVER: taker}
    if not _was_locked(body):
        meta[_NEXT_PAYMENT] = body["next_payment_date_gmt"]
        meta[_WAS_MANUAL] = "true" if body["requires_manual_renewal"] else "false"
    return {
        "requires_manual_renewal": True,
        "next_payment_date": "0",
        "meta_data": [{"key": key, "value": value} for key, value in meta.items()],
    }


def is_locked(body: Json) -> bool:
    is_idle = body["requires_manual_renewal"] and not body["next_payment_date_gmt"]
    return body["status"] not in _ALIVE or bool(is_idle and _was_locked(body))


def _was_locked(body: Json) -> bool:
    """The mark alone may be the work of Duely's plugin."""
    meta = _meta(body)
    return bool(meta.get(TOOK_OVER) and meta.get(_WAS_MANUAL))


def standing(body: Json, orders: list[Json], notes: list[Json], now: datetime) -> OldSystem:
    status, is_marked = body["status"], bool(_meta(body).get(TOOK_OVER))
    is_scheduled = not is_marked or bool(moment(body, "next_payment"))
    is_retrying = bool(moment(body, "payment_retry")) and not is_locked(body)
    items = ((i["product_id"], i["variation_id"], i["quantity"]) for i in body["line_items"])
    bills = (_bill(order, now) for order in orders)
    return OldSystem(
        email=body["billing"]["email"],
        started_at=moment(body, "start"),
        is_billing=status == "pending" or (status == "active" and is_scheduled) or is_retrying,
        is_stoppable=status == "active",
        is_locked=is_locked(body),
        is_marked=is_marked,
        gives_access=True,
        is_suspended=status == "on-hold",
        was_cancelled=status not in _RUNNING,
        customer_cancelled=_customer_cancelled(body, notes),
        cancelled_at=moment(body, "cancelled"),
        has_ended=status not in _ALIVE,
        ends_at=moment(body, "end") if status in _RUNNING else None,
        successor=body.get("resubscribed_subscription") or None,
        items=str(sorted(items)),
        paid_until=_paid_until(body),
        last_billed_at=moment(body, "last_payment"),
        bills=tuple(sorted(bills, key=lambda bill: (bill.made_at, int(bill.id)))),
    )


def _customer_cancelled(body: Json, notes: list[Json]) -> bool:
    """An older note is about a cancellation that was undone."""
    cancelled_at = moment(body, "cancelled")
    return cancelled_at is not None and any(
        note["note"] == _BY_THE_CUSTOMER and _utc(note["date_created_gmt"]) >= cancelled_at
        for note in notes
    )


def _paid_until(body: Json) -> datetime | None:
    meta = _meta(body)
    if body["status"] == "pending-cancel":
        return moment(body, "end")
    if _was_locked(body) and meta.get(_NEXT_PAYMENT):
        return _utc(meta[_NEXT_PAYMENT])
    return moment(body, "next_payment")


def _bill(order: Json, now: datetime) -> OldBill:
    made_at, paid_at = _utc(order["date_created_gmt"]), order["date_paid_gmt"]
    # A status that some plugin has added, such as "shipped", says nothing about the money.
    state = _STATES.get(order["status"], "paid" if paid_at else "at_the_bank")
    is_fresh = now - _utc(order["date_modified_gmt"]) < _PAYMENT_TAKES
    if order["status"] == "pending" and order["payment_method"] and is_fresh:
        state = "being_paid"
    is_early = "_subscription_renewal_early" in _meta(order)
    return OldBill(
        id=str(order["id"]),
        name=f"order {order['number']}",
        kind=_KINDS.get(order["order_type"], "early_renewal" if is_early else "renewal"),
        state=state,
        made_at=made_at,
        paid_at=_utc(paid_at) if paid_at else made_at if state == "paid" else None,
        total=Decimal(order["total"]),
        tax=Decimal(order["total_tax"]),
        currency=order["currency"],
    )


def _utc(text: str) -> datetime:
    return datetime.fromisoformat(f"{text}+00:00")


def _meta(body: Json) -> Json:
    return {each["key"]: each["value"] for each in body["meta_data"]}
