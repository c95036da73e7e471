"""WooCommerce works out tax and totals itself, whatever it was sent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Decimal

from duely.sandbox.shops.woocommerce.taxes import CLASSES, RATES, rates_for
from duely.sandbox.shops.woocommerce.wire import meta_of
from duely.sandbox.store import Row

DECIMALS = 2
"""The shop's own setting, whatever the currency."""
_FINEST = Decimal("0.000001")


def cents(amount: Decimal | str, rounding: str = ROUND_HALF_UP) -> Decimal:
    return Decimal(amount).quantize(Decimal(1).scaleb(-DECIMALS), rounding)


@dataclass
class Till:
    order: Row
    nets: dict[str, str]
    """By the line's ID. The shop keeps every decimal that it was sent, and shows two."""
    prices_include_tax: bool
    rounds_in_total: bool

    def recalculate(self) -> None:
        order = self.order
        items, shipping, fees = order["line_items"], order["shipping_lines"], order["fee_lines"]
        net = sum((self._in_total(self._net(item)) for item in items), Decimal(0))
        net += _sum(shipping, "total")
        for fee in fees:
            if net > 0 and self._net(fee) < -cents(net):
                self.nets[str(fee["id"])] = fee["total"] = str(-cents(net))
            net += self._net(fee)

        cart_tax = sum(
            (self._tax(line, self._by_class(line)) for line in (*items, *fees)), Decimal(0)
        )
        shipping_tax = sum(
            (self._tax(line, self._inherited(line)) for line in shipping), Decimal(0)
        )
        used = {tax["id"] for line in (*items, *shipping, *fees) for tax in line["taxes"]}
        order.update(
            discount_total=str(cents(_sum(items, "subtotal") - _sum(items, "total"))),
            shipping_total=str(_sum(shipping, "total")),
            shipping_tax=str(cents(shipping_tax)),
            cart_tax=str(cents(cart_tax)),
            total_tax=str(cents(cart_tax + shipping_tax)),
            total=str(max(cents("0"), cents(net + cart_tax + shipping_tax))),
            tax_lines=[
                {"rate_id": rate["id"], "rate_percent": float(rate["rate"]), "compound": False}
                for rate in RATES
                if rate["id"] in used
            ],
        )

    def _net(self, line: Row) -> Decimal:
        return Decimal(self.nets.get(str(line["id"])) or line["total"])

    def _in_total(self, amount: Decimal, rounding: str = ROUND_HALF_UP) -> Decimal:
        return amount if self.rounds_in_total else cents(amount, rounding)

    def _by_class(self, line: Row) -> dict[str, Decimal]:
        """A negative fee is taxed as the other lines are, even when it is marked as untaxed."""
        order, net = self.order, self._net(line)
        if net >= 0 or line not in order["fee_lines"]:
            return {} if line.get("tax_status") == "none" else {line.get("tax_class", ""): net}
        others = [
            each for each in (*order["line_items"], *order["fee_lines"]) if self._net(each) > 0
        ]
        costs = [self._by_class(each) for each in others]
        costs += [self._inherited(each) for each in order["shipping_lines"]]
        whole = sum(map(self._net, (*others, *order["shipping_lines"])))
        shares: dict[str, Decimal] = {}
        for cost in costs if whole else ():
            for tax_class, amount in cost.items():
                shares[tax_class] = shares.get(tax_class, 0) + net * amount / whole
        return shares

    def _inherited(self, shipping: Row) -> dict[str, Decimal]:
        """Shipping has the first of the items' classes."""
        used = {item.get("tax_class") or "standard" for item in self.order["line_items"]}
        first = [name for name in CLASSES if name in used][:1]
        return dict.fromkeys(first, self._net(shipping))

    def _tax(self, line: Row, by_class: dict[str, Decimal]) -> Decimal:
        """Notes it on the line too."""
        order, taxes = self.order, defaultdict[int, Decimal](Decimal)
        place = order["shipping"] if order["shipping"].get("country") else order["billing"]
        for tax_class, net in by_class.items():
            for rate in rates_for(place, tax_class):
                taxes[rate["id"]] += (net * Decimal(rate["rate"]) / 100).quantize(
                    _FINEST, ROUND_HALF_UP
                )
        if meta_of(order).get("is_vat_exempt") == "yes":
            taxes.clear()
        rounding = ROUND_HALF_DOWN if self.prices_include_tax else ROUND_HALF_UP
        total = sum((self._in_total(tax, rounding) for tax in taxes.values()), Decimal(0))
        line["taxes"] = [{"id": id, "total": str(cents(tax))} for id, tax in taxes.items()]
        line["total_tax"] = str(cents(total))
        return total


def _sum(lines: Iterable[Row], field: str) -> Decimal:
    return sum((cents(line[field]) for line in lines), cents("0"))
