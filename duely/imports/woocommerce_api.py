"""A subscription as WooCommerce's REST API gives it."""

import html
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from duely.imports import woocommerce
from duely.imports.entries import Entry, Json, one_line
from duely.imports.totals import Part, nearest_minor
from duely.imports.woocommerce_methods import Plugins, plugin_of

_OVER = ("cancelled", "switched", "expired")
_FIELDS = {
    "customer.email": "billing.email",
    "terms": "line_items",
    "terms.currency": "currency",
    "terms.interval": "billing_period",
    "payment_method.token": "meta_data",
    "payment_method.customer": "meta_data",
    "next_due_at": "next_payment_date_gmt",
}


def may_have_a_mandate_on_its_orders(body: Json, overrides: Plugins) -> bool:
    """Stripe's plugin notes a mandate on the order that made it, and looks there to renew."""
    plugin = plugin_of(body["payment_method"].lower(), overrides)
    is_renewing = not (body["status"] in _OVER or body["requires_manual_renewal"])
    return bool(is_renewing and plugin and plugin.mandate_key)


def read(number: int, body: Json, orders: list[Json], overrides: Plugins, now: datetime) -> Entry:
    def fields(entry: Entry) -> dict[str, Any]:
        meta = _mandate_on(orders, body, overrides) | _meta(body)
        return woocommerce.record_fields(entry, _subscription(body, meta), overrides, now)

    return Entry(number, _FIELDS, id=f"wc_{body['id']}").read(fields)


def _mandate_on(orders: list[Json], body: Json, overrides: Plugins) -> dict[str, str]:
    """The latest that was made for the method that it pays with now."""
    plugin = plugin_of(body["payment_method"].lower(), overrides)
    if plugin and (key := plugin.mandate_key):
        for meta in map(_meta, sorted(orders, key=lambda order: -order["id"])):
            if key in meta and plugin.token_in(meta) == plugin.token_in(_meta(body)):
                return {key: meta[key]}
    return {}


def _meta(body: Json) -> dict[str, str]:
    return {each["key"]: str(each["value"]) for each in body["meta_data"] if each["value"]}


def _subscription(body: Json, meta: dict[str, str]) -> woocommerce.ShopSubscription:
    currency = woocommerce.currency_of(body["currency"])
    carriers = body["shipping_lines"]

    def minor(amount: str) -> int:
        return nearest_minor(Decimal(amount or 0), currency)

    def part(field: str, line: Json) -> Part:
        product = line.get("variation_id") or line.get("product_id")
        return Part(
            field,
            one_line(html.unescape(line["name"])) or "Subscription",
            net=minor(line["total"]),
            tax=minor(line["total_tax"]),
            quantity=line.get("quantity", 1),
            product_id=str(product) if product else None,
            sku=line.get("sku") or None,
            ships=field == "line_items" and bool(carriers),
        )

    title = one_line(", ".join(line["method_title"] for line in carriers)) or "Shipping"
    carriage = Part(
        "shipping_total", title, minor(body["shipping_total"]), minor(body["shipping_tax"])
    )
    return woocommerce.ShopSubscription(
        id=str(body["id"]),
        status=body["status"],
        customer_id=str(body["customer_id"]),
        email=body["billing"]["email"],
        billing=body["billing"],
        shipping=body["shipping"],
        interval=body["billing_interval"],
        period=body["billing_period"],
        start=moment(body, "start"),
        trial_end=moment(body, "trial_end"),
        next_payment=moment(body, "next_payment"),
        end=moment(body, "end"),
        currency=currency,
        total=Decimal(body["total"]),
        items=[part(field, line) for field in ("line_items", "fee_lines") for line in body[field]],
        carriage=carriage if carriers else None,
        method=body["payment_method"],
        meta=meta,
        by_hand=body["requires_manual_renewal"],
    )


def moment(body: Json, name: str) -> datetime | None:
    text = body.get(f"{name}_date_gmt")
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else None
