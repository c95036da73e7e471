"""The file that WooCommerce Subscriptions' exporter writes and its importer reads."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import combinations
from typing import Any

from duely.imports import tax_rates, woocommerce, woocommerce_api, woocommerce_options
from duely.imports.entries import BadRow, Entry, one_line, quoted
from duely.imports.spelling import Spelling, flag, identifier
from duely.imports.tax_rates import TaxRate
from duely.imports.totals import Part, Tax, nearest_minor
from duely.imports.woocommerce import Prices
from duely.imports.woocommerce_coupons import code_of, discounts_on
from duely.imports.woocommerce_gaps import Gaps
from duely.imports.woocommerce_methods import Plugins
from duely.imports.woocommerce_options import text_of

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
    "terms.shipping": "shipping_method",
    "coupon": "coupon_items",
    "tax": "tax_items",
    "meta_data": "custom_post_meta",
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
    *("fee_items", "customer_note"),
}
UNUSED = {
    *("cancelled_date", "fee_total", "fee_tax_total", "cart_discount_tax", "payment_method_title"),
    *("order_notes", "download_permissions", "customer_username", "customer_password"),
    *("custom_user_meta", "custom_user_post_meta", "row_description_(do_not_import)"),
}
"""WooCommerce's other columns, which say nothing about what is billed."""

# The exporter escapes nothing, so a `;` or `|` separates only where a key follows it.
_KEYS = (
    "product_id|name|quantity|subtotal|subtotal_tax|total|tax|tax_class|meta|method_id|method_title"
    "|id|code|description|amount"
)
_BETWEEN_ITEMS = re.compile(r";\s*(?=(?:product_id|name|method_id|id|code):)")
_BETWEEN_PAIRS = re.compile(rf"\|\s*(?=(?:{_KEYS}):)")
_BARE_PRODUCTS = re.compile(r"[0-9]+(;[0-9]+)*")
_PERCENT = re.compile(r"(?<![0-9.,])([0-9]{1,2}(?:[.,][0-9]{1,4})?) ?%")
_MOST_STACKED_TAXES = 6


def assumed(header: Collection[str]) -> dict[str, str]:
    """What follows for each column that the exporter was told to leave out."""
    results = {"billing_interval": "every interval is taken to be 1", "end_date": "none will end"}
    if "cart_discount" in header:
        results["coupon_items"] = "every discount is kept for good"
    return {column: result for column, result in results.items() if column not in header}


def note_gaps(cells: dict[str, str], gaps: Gaps) -> None:
    codes = _coupon_codes(cells)
    if codes and woocommerce.may_renew(cells.get("subscription_status", "")):
        gaps.coupons.setdefault(_whole(cells.get("subscription_id", "")), set()).update(codes)
    gaps.has_taxes |= "tax_items" in cells


def read_row(
    entry: Entry,
    cells: dict[str, str],
    spelling: Spelling,
    gaps: Gaps,
    overrides: Plugins,
    now: datetime,
) -> dict[str, Any]:
    def cell(column: str) -> str:
        return cells.get(column, "")

    def moment(column: str) -> datetime | None:
        return spelling.moment(column, cell(column))

    def address(kind: str) -> dict[str, str]:
        return {name: cell(f"{kind}_{name}") for name in _ADDRESS}

    id = _whole(identifier("subscription_id", cell("subscription_id")))
    entry.id = f"wc_{id}" if id.isdecimal() else None
    for column in ("subscription_status", "billing_period", "order_total", "order_currency"):
        if not cell(column):
            raise BadRow(column, "is missing")
    currency = woocommerce.currency_of(cell("order_currency"))
    total = spelling.amount("order_total", cell("order_total"), currency)
    prices, end = _Cells(entry, cells, spelling, currency, gaps), moment("end_date")
    may_renew = woocommerce.may_renew(cell("subscription_status")) and not (end and end <= now)
    old = woocommerce.ShopSubscription(
        id=id,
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
        end=end,
        currency=currency,
        total=total,
        prices=prices.with_coupons(id, total) if may_renew else prices.as_written(),
        method=cell("payment_method"),
        meta={key: value for column in _META for key, value in _pairs(cell(column).split("|"))},
        by_hand=flag("requires_manual_renewal", cell("requires_manual_renewal")),
        has_note="customer_note" in cells,
        custom_keys=[key for key, _ in _pairs(cell("custom_post_meta").split("|"))],
    )
    return woocommerce.record_fields(entry, old, overrides, now)


def _whole(number: str) -> str:
    """A spreadsheet's 1,058 or 1058.0 must not become a second subscription beside 1058."""
    return re.sub(r"[.,]0{1,2}$|[.,\s'](?=[0-9]{3})", "", number)


def _coupon_codes(cells: dict[str, str]) -> set[str]:
    """Of those that take something off, or may do."""
    codes = set()
    for coupon in _listed(cells.get("coupon_items", ""), bare="code"):
        if "code" in coupon and coupon.get("amount", "some").strip("0.,"):
            codes.add(code_of(coupon["code"]))
    return codes


class _Cells:
    """Those of a row that hold its prices."""

    def __init__(
        self, entry: Entry, cells: dict[str, str], spelling: Spelling, currency: str, gaps: Gaps
    ) -> None:
        self._entry, self._cells, self._gaps = entry, cells, gaps
        self._spelling, self._currency = spelling, currency
        listed = cells.get("tax_items", "")
        self._taxes = _listed(
            listed, bare="id" if listed[:1].isdecimal() and "%" not in listed else "code"
        )
        self._rates = _possible_rates(self._taxes, gaps)

    def with_coupons(self, id: str, total: Decimal) -> Prices:
        """A file has neither a coupon's limit, nor its uses, nor the price without it."""
        codes, gaps = _coupon_codes(self._cells), self._gaps
        if in_shop := gaps.discounted.get(id):
            body, orders = in_shop
            if (Decimal(body["total"]), set(discounts_on(body))) == (total, codes):
                return woocommerce_api.prices(self._entry, body, orders, gaps.limits)
        for code in sorted(codes):
            if code not in gaps.limits:
                raise BadRow(
                    "coupon",
                    f"a file does not say whether {quoted(code)} ends. Import with the [shop] that "
                    "it came from, or empty this cell to keep the discount for good",
                )
            if gaps.limits[code]:
                raise BadRow(
                    "coupon",
                    f"{quoted(code)} ends after some payments, and the shop has no subscription "
                    "with this row's ID, total and coupons to say when. Export again",
                )
        return self.as_written()

    def as_written(self) -> Prices:
        taxes = [
            Tax(text_of(tax.get("code", "Tax")), amount)
            for tax in self._taxes
            if (amount := self._minor("tax_items", tax.get("total"), _NESTED))
        ]
        return Prices(self._items(), self._shipping(), taxes)

    def _items(self) -> list[Part]:
        listed = self._cells.get("order_items", "")
        bare = not listed or _BARE_PRODUCTS.fullmatch(listed)
        items = [{"product_id": id} for id in listed.split(";")] if bare else _nested(listed)
        fees = [self._part("fee_items", fee) for fee in _nested(self._cells.get("fee_items", ""))]
        return [*(self._part("order_items", item) for item in items), *fees]

    def _shipping(self) -> Part | None:
        methods = _listed(self._cells.get("shipping_method", ""), bare="method_id")
        net = self._minor("order_shipping", self._cells.get("order_shipping"))
        if not (methods or net):
            return None
        titles = (text_of(method["method_title"]) for method in methods if "method_title" in method)
        return Part(
            "order_shipping",
            one_line(", ".join(titles)) or "Shipping",
            net=net,
            tax=self._minor("order_shipping_tax", self._cells.get("order_shipping_tax")),
            product_id=woocommerce.shipping_method(
                self._entry, [method.get("method_id", "") for method in methods]
            ),
            named_rates=self._rates,
        )

    def _part(self, column: str, item: dict[str, str]) -> Part:
        product = item.get("product_id", "").lstrip("0") or None
        name = one_line(text_of(item.get("name", "")))
        return Part(
            column,
            name or (f"Product {product}" if product else "Subscription"),
            net=self._minor(column, item.get("total") or item.get("subtotal"), _NESTED),
            tax=self._minor(column, item.get("tax"), _NESTED),
            quantity=_NESTED.count(column, item.get("quantity") or "1"),
            product_id=product,
            ships=column == "order_items" and "shipping_method" in self._cells,
            options=woocommerce_options.in_cell(self._entry, item.get("meta", "")),
            named_rates=self._rates,
        )

    def _minor(self, column: str, text: str | None, spelling: Spelling | None = None) -> int:
        if not text:
            return 0
        amount = (spelling or self._spelling).amount(column, text, self._currency)
        return nearest_minor(amount, self._currency)


_NESTED = Spelling(decimal=".")
"""No spreadsheet rewrites the numbers inside a cell."""


def _possible_rates(taxes: list[dict[str, str]], gaps: Gaps) -> tuple[Decimal, ...]:
    """A file does not say which of a row's taxes are on which line."""
    rates = []
    for tax in taxes[:_MOST_STACKED_TAXES]:
        if rate := gaps.rates.get(tax.get("id", "")):
            rates.append(rate)
        elif in_label := _PERCENT.search(tax.get("code", "")):
            rates.append(TaxRate(Decimal(in_label[1].replace(",", "."))))
    stacks = (stack for size in range(len(rates)) for stack in combinations(rates, size + 1))
    return tuple(map(tax_rates.combined, stacks))


def _listed(cell: str, bare: str) -> list[dict[str, str]]:
    """The importer also takes nothing but each item's `bare` key."""
    if re.match(rf"(?:{_KEYS}):", cell):
        return _nested(cell)
    return [{bare: value.strip()} for value in cell.split(";") if value.strip()]


def _nested(cell: str) -> list[dict[str, str]]:
    items = _BETWEEN_ITEMS.split(cell) if cell else []
    return [dict(_pairs(_BETWEEN_PAIRS.split(item))) for item in items]


def _pairs(pairs: list[str]) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        key, _, value = pair.partition(":")
        if value.strip():
            yield key.strip(), value.strip()
