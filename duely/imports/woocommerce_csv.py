"""The file that WooCommerce Subscriptions' exporter writes and its importer reads."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from duely.imports import woocommerce
from duely.imports.entries import BadRow, Entry, one_line
from duely.imports.spelling import Spelling, flag, identifier
from duely.imports.totals import Part, nearest_minor
from duely.imports.woocommerce_methods import Plugins

REQUIRED = (
    "subscription_status",
    "next_payment_date",
    "billing_period",
    "order_total",
    "order_currency",
    "payment_method",
)
DATES = ("start_date", "trial_end_date", "next_payment_date", "last_payment_date", "end_date")
AMOUNTS = ("order_total", "order_shipping", "order_shipping_tax", "order_tax", "cart_discount")
ASSUMED = {"billing_interval": "every interval is taken to be 1", "end_date": "none will end"}
"""What follows if the exporter was told to leave the column out."""

_META = ("payment_method_user_meta", "custom_post_meta", "payment_method_post_meta")
_ADDRESS = ("first_name", "last_name", *woocommerce.ADDRESS_FIELDS.values())
FIELDS = {
    "id": "subscription_id",
    "source": "subscription_id",
    "status": "subscription_status",
    "customer.id": "customer_id",
    "customer.email": "billing_email",
    "customer.name": "billing_last_name",
    "total": "order_total",
    "amount": "order_total",
    "currency": "order_currency",
    "terms": "order_items",
    "terms.currency": "order_currency",
    "terms.interval": "billing_period",
    "terms.end_at": "end_date",
    "payment_method": "payment_method",
    "payment_method.token": "payment_method_post_meta",
    "payment_method.customer": "payment_method_post_meta",
    "start_at": "start_date",
    "trial_ends_at": "trial_end_date",
    "next_due_at": "next_payment_date",
    "ended_at": "end_date",
} | {
    f"{kind}_address.{ours}": f"{kind}_{theirs}"
    for kind in ("billing", "shipping")
    for ours, theirs in woocommerce.ADDRESS_FIELDS.items()
}
COLUMNS = {
    *FIELDS.values(),
    *DATES,
    *AMOUNTS,
    *_META,
    *(f"{kind}_{name}" for kind in ("billing", "shipping") for name in _ADDRESS),
    *("customer_email", "billing_interval", "requires_manual_renewal"),
    *("shipping_method", "fee_items"),
}

# The exporter escapes nothing, so a `;` or `|` separates only where a key follows it.
_KEYS = (
    "product_id|name|quantity|subtotal|subtotal_tax|total|tax|tax_class|meta|method_id|method_title"
)
_BETWEEN_ITEMS = re.compile(r";\s*(?=(?:product_id|name|method_id):)")
_BETWEEN_PAIRS = re.compile(rf"\|\s*(?=(?:{_KEYS}):)")
_BARE_PRODUCTS = re.compile(r"[0-9]+(;[0-9]+)*")


def read_row(
    entry: Entry, cells: dict[str, str], spelling: Spelling, overrides: Plugins, now: datetime
) -> dict[str, Any]:
    def cell(column: str) -> str:
        return cells.get(column, "")

    def moment(column: str) -> datetime | None:
        return spelling.moment(column, cell(column))

    def address(kind: str) -> dict[str, str]:
        return {name: cell(f"{kind}_{name}") for name in _ADDRESS}

    for column in ("subscription_status", "billing_period", "order_total", "order_currency"):
        if not cell(column):
            raise BadRow(column, "is missing")
    currency = woocommerce.currency_of(cell("order_currency"))
    prices = _Prices(cells, spelling, currency)
    old = woocommerce.ShopSubscription(
        id=_whole(identifier("subscription_id", cell("subscription_id"))),
        status=cell("subscription_status"),
        customer_id=_whole(identifier("customer_id", cell("customer_id"))),
        email=cell("billing_email") or cell("customer_email"),
        billing=address("billing"),
        shipping=address("shipping"),
        interval=spelling.count("billing_interval", cell("billing_interval") or "1"),
        period=cell("billing_period"),
        start=moment("start_date"),
        trial_end=moment("trial_end_date"),
        next_payment=moment("next_payment_date"),
        end=moment("end_date"),
        currency=currency,
        total=spelling.amount("order_total", cell("order_total"), currency),
        items=prices.items(),
        carriage=prices.shipping(),
        method=cell("payment_method"),
        meta={key: value for column in _META for key, value in _pairs(cell(column).split("|"))},
        by_hand=flag("requires_manual_renewal", cell("requires_manual_renewal")),
    )
    return woocommerce.record_fields(entry, old, overrides, now)


def _whole(number: str) -> str:
    """A spreadsheet's 1,058 or 1058.0 must not become a second subscription beside 1058."""
    return re.sub(r"[.,]0{1,2}$|[.,\s'](?=[0-9]{3})", "", number)


class _Prices:
    def __init__(self, cells: dict[str, str], spelling: Spelling, currency: str) -> None:
        self._cells, self._spelling, self._currency = cells, spelling, currency

    def items(self) -> list[Part]:
        listed = self._cells.get("order_items", "")
        bare = not listed or _BARE_PRODUCTS.fullmatch(listed)
        items = [{"product_id": id} for id in listed.split(";")] if bare else _nested(listed)
        fees = [self._part("fee_items", fee) for fee in _nested(self._cells.get("fee_items", ""))]
        return [*(self._part("order_items", item) for item in items), *fees]

    def shipping(self) -> Part | None:
        methods = _nested(self._cells.get("shipping_method", ""))
        net = self._minor("order_shipping", self._cells.get("order_shipping"))
        if not (methods or net):
            return None
        title = one_line(", ".join(method.get("method_title", "") for method in methods))
        tax = self._minor("order_shipping_tax", self._cells.get("order_shipping_tax"))
        return Part("order_shipping", title or "Shipping", net, tax)

    def _part(self, column: str, item: dict[str, str]) -> Part:
        product = item.get("product_id", "").lstrip("0") or None
        return Part(
            column,
            one_line(item.get("name")) or (f"Product {product}" if product else "Subscription"),
            net=self._minor(column, item.get("total") or item.get("subtotal"), _NESTED),
            tax=self._minor(column, item.get("tax"), _NESTED),
            quantity=_NESTED.count(column, item.get("quantity") or "1"),
            product_id=product,
            ships=column == "order_items" and "shipping_method" in self._cells,
        )

    def _minor(self, column: str, text: str | None, spelling: Spelling | None = None) -> int:
        if not text:
            return 0
        amount = (spelling or self._spelling).amount(column, text, self._currency)
        return nearest_minor(amount, self._currency)


_NESTED = Spelling(decimal=".")
"""No spreadsheet rewrites the numbers inside a cell."""


def _nested(cell: str) -> list[dict[str, str]]:
    items = _BETWEEN_ITEMS.split(cell) if cell else []
    return [dict(_pairs(_BETWEEN_PAIRS.split(item))) for item in items]


def _pairs(pairs: list[str]) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        key, _, value = pair.partition(":")
        if value.strip():
            yield key.strip(), value.strip()
