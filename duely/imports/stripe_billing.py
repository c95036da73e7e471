"""A subscription as Stripe Billing's API gives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count, takewhile
from typing import Any

from duely.billing import calendar
from duely.billing.calendar import Anchor, Interval
from duely.billing.money import Money
from duely.billing.subscriptions.imported import day_to_return_to
from duely.billing.subscriptions.status import ENDED, Status
from duely.imports.entries import BadRow, Entry, Json, OldSystem, one_line, quoted

SOURCE = "stripe"
EXPAND = ["data.customer", "data.latest_invoice", "data.discounts.source.coupon"]
EXPAND_ONE = ["latest_invoice"]
_OUR_MARK = "duely_took_over"
STOP = {"cancel_at_period_end": "true", "metadata": {_OUR_MARK: "true"}}
"""Can be undone until the period ends."""

_STATUSES = {
    "trialing": Status.TRIALING,
    "active": Status.ACTIVE,
    "past_due": Status.PAST_DUE,
    "unpaid": Status.ON_HOLD,
    "incomplete": Status.ON_HOLD,
    "paused": Status.PAUSED,
    "canceled": Status.CANCELLED,
    "incomplete_expired": Status.EXPIRED,
}
_NOT_IN_DUELY = {
    "schedule": "a schedule will change it; release the schedule first",
    "transfer_data": "Duely makes no Connect transfers",
    "application_fee_percent": "Duely takes no Connect fees",
    "billing_schedules": "Duely does not bill several periods ahead",
}
_FIELDS = {"terms": "items", "payment_method": "default_payment_method", "amount": "items"}


@dataclass(frozen=True)
class Account:
    product_names: Mapping[str, str]
    money: Callable[[int, str], Money]
    """Reads an amount in Stripe's units, which are not always Duely's."""


def read(number: int, body: Json, account: Account) -> Entry:
    return Entry(number, _FIELDS, id=body["id"]).read(lambda entry: _fields(entry, body, account))


def standing(body: Json) -> OldSystem:
    """Paused collection does not count as stopped: Stripe can resume it by itself."""
    status, period_end = body["status"], _period(body, "end")
    is_paid_up = status in ("active", "trialing")
    cancel_at = _moment(body["cancel_at"])
    ends = body["cancel_at_period_end"] or bool(cancel_at and cancel_at <= period_end)
    has_ended = _STATUSES.get(status) in ENDED
    is_ours = _OUR_MARK in body["metadata"]
    was_paid = (body["latest_invoice"] or {}).get("status") == "paid" and (has_ended or is_paid_up)
    is_collecting = is_paid_up and not body["pause_collection"]
    return OldSystem(
        email=None,
        is_billing=not (has_ended or (is_paid_up and ends)),
        is_stoppable=is_paid_up,
        was_cancelled=(has_ended or ends) and not is_ours,
        paid_until=period_end if is_collecting or was_paid else None,
    )


def _fields(entry: Entry, body: Json, account: Account) -> dict[str, Any]:
    customer = body["customer"]
    if (status := _STATUSES.get(body["status"])) is None:
        raise BadRow("status", f"{quoted(body['status'])} is no status that Duely knows")
    if customer.get("deleted"):
        raise BadRow("customer", "the customer has been deleted")
    if not customer["email"]:
        raise BadRow("customer.email", "is missing")
    for field, cause in _NOT_IN_DUELY.items():
        if body.get(field) and status not in ENDED:
            raise BadRow(field, cause)
    if customer.get("balance"):
        entry.warn("customer.balance", "the customer's balance at Stripe is not carried over")
    pause = body["pause_collection"] if status in (Status.ACTIVE, Status.TRIALING) else None
    # While the latest invoice is unpaid, the paid time ends where its period begins.
    is_owing = status in (Status.PAST_DUE, Status.ON_HOLD)
    due_at = _period(body, "start" if is_owing else "end")
    interval, cancel_at = _interval(body), _moment(body["cancel_at"])
    is_cancelling = body["cancel_at_period_end"] or bool(cancel_at and cancel_at <= due_at)
    is_cancelling = is_cancelling and _OUR_MARK not in body["metadata"]
    anchor_day = (body.get("billing_cycle_anchor_config") or {}).get("day_of_month")
    day = anchor_day or datetime.fromtimestamp(body["billing_cycle_anchor"], UTC).day
    lines = [_line(entry, body, item, account) for item in body["items"]["data"]]
    return {
        "id": body["id"],
        "source": f"{SOURCE}/{body['id']}",
        "status": Status.PAUSED if pause else status,
        "customer": {
            "id": customer["id"],
            "email": customer["email"],
            "name": one_line(customer.get("name")),
        },
        "terms": {
            "currency": body["currency"],
            "interval": interval,
            "lines": lines,
            "coupon": _coupon(body, account, Anchor(at=due_at, cycle=0), interval),
            "end_at": cancel_at if cancel_at and cancel_at > _period(body, "end") else None,
        },
        "payment_method": _method(entry, body, has_ended=status in ENDED),
        "start_at": _moment(body["start_date"]),
        "trial_ends_at": _moment(body["trial_end"]),
        "next_due_at": None if status in ENDED else due_at,
        "billing_day": day_to_return_to(due_at, day, interval),
        "cancel_at_period_end": is_cancelling and status not in ENDED,
        "paused_until": _moment(pause["resumes_at"]) if pause else None,
        "ended_at": _moment(body["ended_at"]),
        "billing_address": _address(customer),
        "shipping_address": _address(customer.get("shipping") or {}),
        "metadata": {
            key: text
            for key, value in body["metadata"].items()
            if key != _OUR_MARK and (text := one_line(value))
        },
    }


def _interval(body: Json) -> Interval:
    every = [item["price"]["recurring"] for item in body["items"]["data"]]
    intervals = {Interval(count=each["interval_count"], unit=each["interval"]) for each in every}
    if len(intervals) != 1 or body["items"]["has_more"]:
        raise BadRow("items", "Duely needs one list of items that share one interval")
    return intervals.pop()


def _line(entry: Entry, body: Json, item: Json, account: Account) -> dict[str, Any]:
    price = item["price"]
    is_flat = price["billing_scheme"] == "per_unit" and not price.get("transform_quantity")
    if (
        not is_flat
        or price["recurring"]["usage_type"] != "licensed"
        or price["unit_amount"] is None
    ):
        raise BadRow("items", f"{price['id']} is tiered, metered or not a whole amount per unit")
    if price["currency"] != body["currency"]:
        raise BadRow("items", f"{price['id']} is billed in one of its other currencies")
    if item.get("discounts"):
        raise BadRow("items", f"{price['id']} has a discount of its own; Duely's cover all lines")
    rate, inclusive = _tax(entry, body, item)
    return {
        "name": one_line(account.product_names.get(price["product"])) or price["product"],
        "unit_price": account.money(price["unit_amount"], body["currency"]).major,
        "quantity": item["quantity"],
        "tax_rate": rate,
        "tax_inclusive": inclusive,
    }


def _tax(entry: Entry, body: Json, item: Json) -> tuple[Decimal, bool]:
    if body["automatic_tax"]["enabled"]:
        invoice = body["latest_invoice"] or {}
        if (net := invoice.get("total_excluding_tax") or 0) <= 0:
            raise BadRow("automatic_tax", "no invoice yet shows what rate Stripe Tax applies")
        rate = round(Decimal(100 * (invoice["total"] - net)) / net, 4)
        if item is body["items"]["data"][0]:
            entry.warn("automatic_tax", f"tax is fixed at the latest invoice's {rate:.2f}%")
        # An invoice's subtotal holds the tax where prices do.
        return rate, invoice["subtotal"] != invoice["subtotal_excluding_tax"]
    rates = item.get("tax_rates") or body["default_tax_rates"] or []
    if len({rate["inclusive"] for rate in rates}) > 1:
        raise BadRow("default_tax_rates", "a line has one tax, either inclusive or exclusive")
    percent = sum((Decimal(str(rate["percentage"])) for rate in rates), Decimal(0))
    inclusive = any(rate["inclusive"] for rate in rates)
    if body["customer"].get("tax_exempt") in ("exempt", "reverse") and percent:
        if inclusive:
            raise BadRow("customer.tax_exempt", "Stripe takes the tax out of this customer's price")
        return Decimal(0), False
    return percent, inclusive


def _coupon(body: Json, account: Account, due: Anchor, interval: Interval) -> dict[str, Any] | None:
    if not body["discounts"]:
        if body["customer"].get("discount"):
            raise BadRow("customer.discount", "put the customer's discount on the subscription")
        return None
    discount, *others = body["discounts"]
    coupon = discount["source"]["coupon"]
    if others:
        raise BadRow("discounts", "a subscription in Duely has one coupon at most")
    renewals: int | str = "all" if coupon["duration"] == "forever" else 0
    if until := _moment(discount["end"]):
        dates = (calendar.due_at(due, interval, "UTC", cycle) for cycle in count())
        if not (discounted := sum(1 for _ in takewhile(lambda at: at < until, dates))):
            return None
        renewals = discounted - 1
    amount_off = coupon["amount_off"] and account.money(coupon["amount_off"], body["currency"])
    return {
        "code": coupon["id"],
        "percent_off": coupon["percent_off"],
        "amount_off": amount_off.major if amount_off else None,
        "renewals": renewals,
    }


def _method(entry: Entry, body: Json, *, has_ended: bool) -> dict[str, Any]:
    customer = body["customer"]
    if body["collection_method"] == "send_invoice":
        entry.warn("collection_method", "Stripe sends invoices for it, so it is paid by hand")
        return {"gateway": "manual"}
    token = (
        body["default_payment_method"]
        or body["default_source"]
        or (customer.get("invoice_settings") or {}).get("default_payment_method")
        or customer.get("default_source")
    )
    if not (token or has_ended):
        entry.warn("payment_method", "there is no saved method; it needs one to be activated")
    return {"gateway": "stripe", "customer": customer["id"], "token": token}


def _address(holder: Json) -> dict[str, Any] | None:
    given = holder.get("address") or {}
    if not given.get("country"):
        return None
    names = {"region": "state", "postcode": "postal_code"}
    fields = ("line1", "line2", "city", "region", "postcode", "country")
    return {field: one_line(given.get(names.get(field, field))) for field in fields} | {
        field: one_line(holder.get(field)) for field in ("name", "phone")
    }


def _period(body: Json, edge: str) -> datetime:
    return datetime.fromtimestamp(body["items"]["data"][0][f"current_period_{edge}"], UTC)


def _moment(seconds: int | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
