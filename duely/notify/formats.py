"""Amounts, dates and cards as a customer reads them, in mail and on pages."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any

from babel import Locale
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from duely.billing.calendar import Interval, local
from duely.billing.money import to_major
from duely.billing.orders.lines import Bill, BillLine
from duely.billing.payments.methods import BANK_DEBITS, PaymentMethod
from duely.billing.plans.terms import with_options
from duely.billing.subscriptions.subscription import Subscription
from duely.settings.merchant import Merchant

_BRANDS = {"amex": "American Express", "mc": "Mastercard", "jcb": "JCB", "unionpay": "UnionPay"}

_locale = cache(Locale.parse)


@dataclass(frozen=True)
class Row:
    """One row of a bill as it is shown."""

    label: str
    amount: str


@dataclass(frozen=True)
class Formats:
    locale: Locale
    zone: str
    currency: str

    def money(self, amount: int | str | Decimal) -> str:
        """An int is in minor units. The timeline's amounts are decimal strings in major units."""
        major = to_major(amount, self.currency) if isinstance(amount, int) else Decimal(amount)
        return format_currency(major, self.currency, locale=self.locale, decimal_quantization=False)

    def date(self, moment: datetime | str, width: str = "long") -> str:
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return format_date(local(moment, self.zone).date(), width, self.locale)

    def rows(self, bill: Bill) -> list[Row]:
        """What adds up to the bill's total."""
        rows = [Row(_label(line), self.money(line.subtotal)) for line in bill.lines]
        if discount := sum(line.discount for line in bill.lines):
            rows.append(Row("Discount", self.money(-discount)))
        rows += self.taxes(bill, inclusive=False)
        return rows + [Row(name, self.money(amount)) for name, amount in bill.adjustments]

    def taxes(self, bill: Bill, *, inclusive: bool) -> list[Row]:
        by_rate: dict[Decimal, int] = {}
        for line in bill.lines:
            if line.tax and line.tax_inclusive is inclusive:
                by_rate[line.tax_rate] = by_rate.get(line.tax_rate, 0) + line.tax
        label = "Includes tax at" if inclusive else "Tax at"
        return [
            Row(f"{label} {format_decimal(rate, locale=self.locale)}%", self.money(tax))
            for rate, tax in by_rate.items()
        ]


def _label(line: BillLine) -> str:
    times = f" \N{MULTIPLICATION SIGN} {line.quantity}" if line.quantity > 1 else ""
    return with_options(line.name + times, line.options)


def every(interval: Interval) -> str:
    return f"every {interval.unit if interval.count == 1 else interval}"


def method_name(method: PaymentMethod) -> str:
    """Reads on from "your": Visa ending in 4242."""
    card, rail = method.card, "bank account" if method.rail in BANK_DEBITS else method.rail
    if card is None or card.last4 is None:
        return f"saved {rail}"
    brand = card.brand if method.rail == "card" else None
    return f"{_BRANDS.get(brand, brand.title()) if brand else rail} ending in {card.last4}"


def product_name(subscription: Subscription) -> str:
    first, *others = subscription.terms.lines
    return f"{first.name} and {len(others)} more" if others else first.name


def ink_on(colour: str) -> str:
    """Black or white, whichever has the better WCAG contrast on this background."""
    channels = [value / 255 for value in bytes.fromhex(colour[1:])]
    red, green, blue = (
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels
    )
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 else "#ffffff"


def about(merchant: Merchant, subscription: Subscription) -> dict[str, Any]:
    """What every template that speaks of a subscription is given."""
    locale = _locale(subscription.customer.locale or merchant.locale)
    formats = Formats(locale, subscription.timezone, subscription.terms.currency)
    return {
        "subscription": subscription,
        "customer": subscription.customer,
        "product": product_name(subscription),
        "every": every(subscription.terms.interval),
        "formats": formats,
        "money": formats.money,
        "date": formats.date,
        "method_name": method_name,
    }
