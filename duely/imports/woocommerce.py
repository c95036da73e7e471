"""What a WooCommerce subscription means, whether it came from the export or the REST API."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from duely.billing.money import Currency, Money, to_minor
from duely.billing.subscriptions.imported import is_months_last
from duely.billing.subscriptions.status import ENDED, Status
from duely.imports import totals
from duely.imports.entries import BadRow, Entry, one_line, quoted
from duely.imports.totals import Part
from duely.imports.woocommerce_methods import Plugins, method_of

SOURCE = "woocommerce"
ADDRESS_FIELDS = {
    "company": "company",
    "line1": "address_1",
    "line2": "address_2",
    "city": "city",
    "region": "state",
    "postcode": "postcode",
    "country": "country",
    "phone": "phone",
}

_STATUSES = {
    "active": Status.ACTIVE,
    "pending-cancel": Status.ACTIVE,
    "on-hold": Status.ON_HOLD,
    "pending": Status.ON_HOLD,
    "cancelled": Status.CANCELLED,
    "switched": Status.CANCELLED,
    "expired": Status.EXPIRED,
}
_CURRENCY: TypeAdapter[str] = TypeAdapter(Currency)


@dataclass(frozen=True, kw_only=True)
class ShopSubscription:
    id: str
    status: str
    customer_id: str
    email: str
    billing: Mapping[str, str]
    shipping: Mapping[str, str]
    interval: int
    period: str
    start: datetime | None
    trial_end: datetime | None
    next_payment: datetime | None
    end: datetime | None
    currency: str
    total: Decimal
    items: list[Part]
    carriage: Part | None
    method: str
    meta: Mapping[str, str]
    by_hand: bool


def currency_of(code: str) -> str:
    try:
        return _CURRENCY.validate_python(code)
    except ValidationError:
        raise BadRow("terms.currency", f"{quoted(code)} is not a currency such as EUR") from None


def record_fields(
    entry: Entry, old: ShopSubscription, overrides: Plugins, now: datetime
) -> dict[str, Any]:
    if not old.email:
        raise BadRow("customer.email", "is missing")
    word = "-".join(old.status.lower().replace("_", " ").split()).removeprefix("wc-")
    if (status := _STATUSES.get(word)) is None:
        raise BadRow("status", f"{quoted(old.status)} is not one of {', '.join(_STATUSES)}")
    if word == "pending":
        entry.warn("status", "its first order was never paid, so it is imported as on hold")
    has_ended, period = status in ENDED, old.period.lower().removesuffix("s")
    due_at, is_cancelling = old.next_payment, word == "pending-cancel"
    if is_cancelling:
        # Either date is where access ends. The API has it in one, and the importer in the other.
        due_at = old.end or old.next_payment
    elif status is Status.ACTIVE:
        # In its last period, a subscription has an end and no next payment.
        due_at = old.next_payment or old.end
        if old.trial_end and old.trial_end > now:
            status = Status.TRIALING
    # WooCommerce follows a month's last day with the next month's last.
    keeps_last_day = period in ("month", "year") and due_at and is_months_last(due_at)
    is_over = has_ended or bool(old.end and old.end <= now)
    return {
        "id": f"wc_{old.id or _stand_in_id(old)}",
        "source": f"{SOURCE}/{old.id}" if old.id else SOURCE,
        "status": status,
        "customer": {
            "id": old.customer_id if old.customer_id.strip("0") else _guest_id(old.email),
            "email": old.email,
            "name": _name(old.billing),
        },
        "terms": {
            "currency": old.currency,
            "interval": f"{old.interval} {period}",
            "end_at": None if is_cancelling or has_ended else old.end,
            **totals.priced(entry, old.items, old.carriage, _total(old)),
        },
        "payment_method": method_of(
            entry, old.method.lower(), old.meta, overrides, by_hand=old.by_hand, has_ended=is_over
        ),
        "start_at": old.start,
        "trial_ends_at": old.trial_end,
        "next_due_at": None if has_ended else due_at,
        "billing_day": 31 if keeps_last_day and not has_ended else None,
        "cancel_at_period_end": is_cancelling,
        "ended_at": old.end if has_ended else None,
        "billing_address": _address(entry, "billing_address", old.billing),
        "shipping_address": _address(entry, "shipping_address", old.shipping),
    }


def _total(old: ShopSubscription) -> Money:
    try:
        if old.total < 0:
            raise ValueError("must not be negative")
        return Money(minor=to_minor(old.total, old.currency), currency=old.currency)
    except ValueError as error:
        raise BadRow("total", str(error)) from None


def _stand_in_id(old: ShopSubscription) -> str:
    """From what a renewal leaves alone, and without the seconds that a spreadsheet drops."""
    started = old.start and int(old.start.timestamp()) // 60
    products = sorted({part.product_id or "" for part in old.items})
    return _digest(f"{old.email.lower()} {started} {products}")


def _guest_id(email: str) -> str:
    return f"guest_{_digest(email.lower())}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _name(address: Mapping[str, str]) -> str | None:
    return one_line(f"{address.get('first_name', '')} {address.get('last_name', '')}")


def _address(entry: Entry, field: str, given: Mapping[str, str]) -> dict[str, Any] | None:
    address = {ours: one_line(given.get(theirs)) for ours, theirs in ADDRESS_FIELDS.items()}
    if address["country"]:
        return address | {"name": _name(given)}
    if address["line1"]:
        entry.warn(f"{field}.country", "the address has no country, and is left out")
    return None
