"""A subscription as WooCommerce's REST API gives it."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from duely.billing.money import share_out, shared
from duely.imports import tax_rates, woocommerce, woocommerce_coupons, woocommerce_options
from duely.imports.entries import BadRow, Entry, Json, one_line
from duely.imports.tax_rates import TaxRate
from duely.imports.totals import Part, Tax, nearest_minor
from duely.imports.woocommerce import Prices
from duely.imports.woocommerce_coupons import Limits
from duely.imports.woocommerce_methods import Plugins, plugin_of
from duely.imports.woocommerce_options import text_of

_OVER = ("cancelled", "switched", "expired")
_BUNDLED = ("_bundled_by", "_composite_parent")
_FIELDS = {
    "customer.email": "billing.email",
    "terms": "line_items",
    "terms.shipping": "shipping_lines",
    "coupon": "coupon_lines",
    "tax": "tax_lines",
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


def taken_over_as(body: Json) -> str | None:
    return _meta(body).get(woocommerce.TOOK_OVER)


def read(
    number: int, body: Json, orders: list[Json], limits: Limits, overrides: Plugins, now: datetime
) -> Entry:
    def fields(entry: Entry) -> dict[str, Any]:
        meta = _mandate_on(orders, body, overrides) | _meta(body)
        old = _subscription(body, meta, prices(entry, body, orders, limits))
        return woocommerce.record_fields(entry, old, overrides, now)

    if id := taken_over_as(body):
        return Entry(number, _FIELDS, id=id, is_taken_over=True)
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


def prices(entry: Entry, body: Json, orders: list[Json], limits: Limits) -> Prices:
    lines = _Lines(entry, body)
    items, coupon = [lines.item(line) for line in body["line_items"]], None
    if woocommerce.may_renew(body["status"]):
        coupon, lasting = woocommerce_coupons.ending_coupon(entry, body, orders, limits)
        items = lines.with_later_prices(items, lasting) if coupon else items
    fees = [lines.part("fee_lines", line) for line in body["fee_lines"]]
    carriage = lines.carriage()
    if coupon and carriage and carriage.tax and len({item.named_rates for item in items}) > 1:
        # Its cart and its orders choose differently among the goods' tax classes.
        message = f"shipping keeps its tax rate when {coupon.code} ends; the shop might change it"
        entry.warn("tax", message)
    return Prices([*items, *fees], carriage, lines.taxes(), coupon)


class _Lines:
    def __init__(self, entry: Entry, body: Json) -> None:
        self._entry, self._body = entry, body
        self._currency = woocommerce.currency_of(body["currency"])
        self._taxes = {line["rate_id"]: line for line in body.get("tax_lines", ())}

    def part(self, field: str, line: Json) -> Part:
        return Part(
            field,
            one_line(text_of(line["name"])) or "Subscription",
            net=self._minor(line["total"]),
            tax=self._minor(line["total_tax"]),
            named_rates=self._rate_on([line]),
        )

    def item(self, line: Json) -> Part:
        part = self.part("line_items", line)
        if line["quantity"] % 1:
            raise BadRow("line_items", f"{part.name} has a quantity that is not a whole number")
        if any(meta["key"] in _BUNDLED for meta in line.get("meta_data", ())):
            self._entry.warn("terms", f"{part.name} becomes a line of its own, outside its bundle")
        product = line.get("variation_id") or line.get("product_id")
        return replace(
            part,
            quantity=int(line["quantity"]),
            product_id=str(product) if product else None,
            sku=line.get("sku") or None,
            ships=bool(self._body["shipping_lines"]),
            options=woocommerce_options.in_line(self._entry, line),
            includes_tax=self._body.get("prices_include_tax", False),
        )

    def with_later_prices(self, items: list[Part], lasting: Decimal) -> list[Part]:
        """The shop goes back to each line's subtotal, and applies the coupons that are left."""
        lines = self._body["line_items"]
        full = [
            (self._minor(each["subtotal"]), self._minor(each["subtotal_tax"])) for each in lines
        ]
        offs = [max(net - item.net, 0) for item, (net, _) in zip(items, full, strict=True)]
        kept = share_out(min(self._minor(lasting), sum(offs)), offs)
        return [
            replace(item, later=_less(*amounts, off))
            for item, amounts, off in zip(items, full, kept, strict=True)
        ]

    def carriage(self) -> Part | None:
        if not (lines := self._body["shipping_lines"]):
            return None
        methods = [
            ":".join(filter(None, (line.get("method_id"), str(line.get("instance_id") or ""))))
            for line in lines
        ]
        return Part(
            "shipping_total",
            one_line(", ".join(text_of(line["method_title"]) for line in lines)) or "Shipping",
            net=self._minor(self._body["shipping_total"]),
            tax=self._minor(self._body["shipping_tax"]),
            # A shop's older methods, and lines that staff add, have the instance 0.
            product_id=woocommerce.shipping_method(
                self._entry, [method.removesuffix(":0") for method in methods]
            ),
            options=woocommerce_options.in_shipping_line(self._entry, lines[0]),
            named_rates=self._rate_on(lines),
        )

    def taxes(self) -> list[Tax]:
        return [
            Tax(text_of(line["label"]), amount)
            for line in self._taxes.values()
            if (amount := self._minor(line["tax_total"]) + self._minor(line["shipping_tax_total"]))
        ]

    def _rate_on(self, lines: Iterable[Json]) -> tuple[Decimal, ...]:
        """A tax line has the rate as it was when the amounts were worked out."""
        ids = {tax["id"] for line in lines for tax in line.get("taxes", ()) if tax["total"] != ""}
        rates = [
            TaxRate(Decimal(str(tax.get("rate_percent") or 0)), tax["compound"])
            for id, tax in self._taxes.items()
            if id in ids
        ]
        return (tax_rates.combined(rates),) if rates else ()

    def _minor(self, amount: str | Decimal) -> int:
        return nearest_minor(Decimal(amount or 0), self._currency)


def _less(net: int, tax: int, off: int) -> tuple[int, int]:
    """A line's full amounts less `off`, which takes its share of the tax along."""
    return net - off, tax - (shared(tax, off, net) if off else 0)


def _subscription(body: Json, meta: dict[str, str], prices: Prices) -> woocommerce.ShopSubscription:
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
        currency=woocommerce.currency_of(body["currency"]),
        total=Decimal(body["total"]),
        prices=prices,
        method=body["payment_method"],
        meta=meta,
        by_hand=body["requires_manual_renewal"],
        has_note=bool(body.get("customer_note")),
        custom_keys=meta.keys(),
    )


def moment(body: Json, name: str) -> datetime | None:
    text = body.get(f"{name}_date_gmt")
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else None
