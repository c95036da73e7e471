"""What a period costs. Each figure is rounded once per line; the total is their sum."""

from decimal import Decimal
from fractions import Fraction

from duely.billing.money import Money, share_out, shared, to_minor
from duely.billing.orders.lines import Bill, BillLine, LineKind, traits_of
from duely.billing.plans.terms import Coupon, Line, Terms

WHOLE = Fraction(1)


def price_period(terms: Terms, periods_billed: int, share: Fraction = WHOLE) -> Bill:
    """The period that follows this many, with its services for a share of their price."""
    lines = price_items(terms, terms.coupon_after(periods_billed), share)
    if terms.shipping:
        lines.append(price_line("shipping", terms.shipping, terms.currency))
    if terms.signup_fee and not periods_billed:
        lines.append(price_line("fee", terms.signup_fee, terms.currency))
    return Bill(currency=terms.currency, lines=tuple(lines), share=share)


def price_items(terms: Terms, coupon: Coupon | None, share: Fraction = WHOLE) -> list[BillLine]:
    currency = terms.currency
    prices = [_price_of(line, currency) for line in terms.lines]
    amount_off = to_minor(coupon.amount_off, currency) if coupon and coupon.amount_off else 0
    amounts_off = share_out(min(amount_off, sum(prices)), prices)
    percent_off = (coupon and coupon.percent_off) or Decimal(0)
    return [
        price_line("item", line, currency, WHOLE if line.ships else share, off, percent_off)
        for line, off in zip(terms.lines, amounts_off, strict=True)
    ]


def recurring_total(terms: Terms) -> Money:
    """One whole period of the lines, before any coupon."""
    total = sum(line.total for line in price_items(terms, None))
    return Money(minor=total, currency=terms.currency)


def period_total(terms: Terms) -> Money:
    """With shipping too. For terms that have no renewal to forecast, as in an open-ended pause."""
    return price_period(terms.but(coupon=None), periods_billed=1).total


def out_of_turn(bill: Bill, coupon: Coupon | None) -> Bill:
    """What is charged or given only so often goes to the cycles that are billed in their turn."""
    lines = [line for line in bill.lines if not line.traits.is_billed_once]
    if coupon is None or coupon.renewals != "all":
        lines = [_with_amounts(line, line.subtotal, 0) for line in lines]
    return bill.but(lines=tuple(lines), in_turn=False, from_balance=0)


def part_of(line: BillLine, share: Fraction, net_left: int, tax_left: int) -> BillLine:
    """A share of a line at its own price, discount and tax, up to what is left of it."""
    ratio = share.as_integer_ratio()
    part = _with_amounts(line, shared(line.subtotal, *ratio), shared(line.discount, *ratio))
    if line.tax != _tax(price := line.subtotal - line.discount, line):
        # A shop's checkout took another tax than the rate gives.
        tax = shared(line.tax, part.subtotal - part.discount, price)
        part = part.model_copy(update={"tax": tax})
    if part.net <= net_left and part.tax <= tax_left:
        return part
    net, tax = min(part.net, net_left), min(part.tax, tax_left)
    subtotal = net + tax if line.tax_inclusive else net
    return line.model_copy(update={"subtotal": subtotal, "discount": 0, "tax": tax})


def _price_of(line: Line, currency: str) -> int:
    return to_minor(line.unit_price, currency) * line.quantity


def price_line(
    kind: LineKind,
    line: Line,
    currency: str,
    share: Fraction = WHOLE,
    amount_off: int = 0,
    percent_off: Decimal = Decimal(0),
) -> BillLine:
    ratio, (off, per) = share.as_integer_ratio(), percent_off.as_integer_ratio()
    subtotal = shared(_price_of(line, currency), *ratio)
    discount = shared(amount_off, *ratio) + shared(subtotal, off, 100 * per)
    return BillLine(
        kind=kind,
        name=line.name,
        quantity=line.quantity,
        sku=line.sku,
        product_id=line.product_id,
        options=line.options,
        ships=line.ships and traits_of(kind).can_ship,
        subtotal=subtotal,
        discount=discount,
        tax=_tax(subtotal - discount, line),
        tax_rate=line.tax_rate,
        tax_inclusive=line.tax_inclusive,
    )


def _with_amounts(line: BillLine, subtotal: int, discount: int) -> BillLine:
    tax = _tax(subtotal - discount, line)
    return line.model_copy(update={"subtotal": subtotal, "discount": discount, "tax": tax})


def _tax(amount: int, line: Line | BillLine) -> int:
    rate, per = line.tax_rate.as_integer_ratio()
    return shared(amount, rate, 100 * per + (rate if line.tax_inclusive else 0))
