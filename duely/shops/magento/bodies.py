"""A Duely order in Magento's words. Magento stores every figure as it is sent."""

from duely.billing.orders.lines import BillLine
from duely.billing.payments.methods import MANUAL
from duely.billing.subscriptions.customer import Address
from duely.settings.shop import ShopSettings
from duely.shops.errors import ShopRefused
from duely.shops.protocol import Order, first_and_last, net_subtotal, shop_id
from duely.shops.rest import Json

_UNKNOWN = "-"
"""Magento refuses an address with a part left empty."""


def new_order(order: Order, settings: ShopSettings, account: Json | None) -> Json:
    currency, (first, last) = order.bill.currency, first_and_last(order.customer.name)
    lines, shipping = order.lines("product", "fee"), order.lines("shipping")
    # An offline method, so that no invoice or credit memo can reach a gateway.
    method = "banktransfer" if order.gateway == MANUAL else "checkmo"
    entity: Json = {
        # With the store, a unique key: Magento itself refuses a second order.
        "increment_id": order.reference,
        "store_id": settings.store_id,
        "ext_order_id": str(order.number),
        "state": "new",
        "status": "pending",
        "is_virtual": int(not order.ships),
        "customer_email": order.customer.email,
        "customer_firstname": first,
        "customer_lastname": last,
        "customer_is_guest": int(account is None),
        "customer_group_id": account["group_id"] if account else 0,
        **({"customer_id": account["id"]} if account else {}),
        **{f"{whose}_currency_code": currency for whose in ("order", "base", "store", "global")},
        **{f"base_to_{whose}_rate": 1 for whose in ("order", "global")},
        "total_item_count": len(lines),
        "total_qty_ordered": sum(line.quantity for line in lines),
        **_amounts(
            order,
            grand_total=order.bill.total.minor,
            subtotal=sum(map(net_subtotal, lines)),
            subtotal_incl_tax=sum(net_subtotal(line) + line.tax for line in lines),
            discount_amount=-sum(net_subtotal(line) - line.net for line in lines),
            tax_amount=order.bill.tax,
            shipping_amount=sum(line.net for line in shipping),
            shipping_tax_amount=sum(line.tax for line in shipping),
            shipping_incl_tax=sum(line.total for line in shipping),
        ),
        "items": [_item(order, line, settings) for line in lines],
        "billing_address": _address(order, "billing", settings),
        "payment": {"method": settings.payment_methods.get(order.gateway, method)}
        | ({"last_trans_id": order.transaction_id} if order.transaction_id else {}),
        "status_histories": [comment(f"{order.description}, for {_period(order, lines[0])}")],
    }
    if order.ships:
        destination = {"address": _address(order, "shipping", settings)}
        assignment = {"shipping": destination | {"method": "flatrate_flatrate"}}
        entity["shipping_description"] = shipping[0].name if shipping else "Shipping"
        entity["extension_attributes"] = {"shipping_assignments": [assignment]}
    return {"entity": entity}


def comment(text: str) -> Json:
    return {"comment": text, "is_visible_on_front": 0}


def _item(order: Order, line: BillLine, settings: ShopSettings) -> Json:
    ships, product = order.ships and line.traits.can_ship, shop_id(line.product_id)
    subtotal = net_subtotal(line)
    return ({"product_id": product} if product else {}) | {
        "sku": line.sku or f"duely-{line.kind}",
        "name": line.name,
        "description": _period(order, line),
        "store_id": settings.store_id,
        "product_type": "simple" if ships else "virtual",
        "is_virtual": int(not ships),
        "qty_ordered": line.quantity,
        "tax_percent": str(line.tax_rate),
        **_amounts(
            order,
            per=line.quantity,
            price=subtotal,
            original_price=subtotal,
            price_incl_tax=subtotal + line.tax,
        ),
        **_amounts(
            order,
            row_total=subtotal,
            row_total_incl_tax=subtotal + line.tax,
            discount_amount=subtotal - line.net,
            tax_amount=line.tax,
        ),
    }


def _period(order: Order, line: BillLine) -> str:
    return " to ".join(map(str, order.booking(line)))


def _amounts(order: Order, per: int = 1, **minor: int) -> Json:
    """Each with its twin in the base currency, to the four decimals that Magento keeps."""
    return {
        prefix + name: f"{order.major(amount) / per:.4f}"
        for name, amount in minor.items()
        for prefix in ("", "base_")
    }


def _address(order: Order, kind: str, settings: ShopSettings) -> Json:
    own = order.shipping_address if kind == "shipping" else order.billing_address
    address = own or order.billing_address or order.shipping_address
    if address is None:
        if settings.default_country is None:
            raise ShopRefused("Magento needs an address: give one, or set shop.default_country")
        address = Address(country=settings.default_country)
    first, last = first_and_last(address.name or order.customer.name)
    return {
        "address_type": kind,
        "email": order.customer.email,
        "firstname": first or _UNKNOWN,
        "lastname": last or _UNKNOWN,
        "company": address.company or "",
        "street": [line for line in (address.line1, address.line2) if line] or [_UNKNOWN],
        "city": address.city or _UNKNOWN,
        "region": address.region or "",
        "postcode": address.postcode or _UNKNOWN,
        "country_id": address.country,
        "telephone": address.phone or _UNKNOWN,
    }
