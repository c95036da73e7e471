"""Reads a saved method back, to prove that this account holds it for this customer."""

from duely.billing.payments.methods import PaymentMethod
from duely.gateways.protocol import GatewayError, TryLater
from duely.gateways.replies import Json
from duely.gateways.stripe import objects
from duely.gateways.stripe.api import Api
from duely.gateways.wire import segment


async def check(api: Api, method: PaymentMethod) -> PaymentMethod:
    if method.customer is None:
        raise GatewayError("Stripe needs the customer (cus_...) that holds the method")
    customer = f"/v1/customers/{segment(method.customer)}"
    token = method.token or _default_of(await _read(api, customer, "such customer"))
    path = f"{customer}/payment_methods/{segment(token)}"
    saved = await _read(api, path, "such payment method for this customer")
    known = {"token": token, "rail": objects.rail_of(saved), "card": objects.card_of(saved)}
    return method.model_copy(update=known)


def _default_of(customer: Json) -> str:
    """In the order in which Stripe Billing chooses."""
    if customer.get("deleted"):
        raise GatewayError("This customer was deleted at Stripe")
    preferred = (customer.get("invoice_settings") or {}).get("default_payment_method")
    if token := preferred or customer.get("default_source"):
        return str(token)
    raise GatewayError("This customer has no default payment method at Stripe")


async def _read(api: Api, path: str, what: str) -> Json:
    reply = await api.get(path)
    if reply.ok:
        return reply.body
    if reply.denied:
        raise GatewayError(f"Stripe refused the key: {reply}. It must read Customers' methods.")
    if reply.status in (400, 404):
        raise GatewayError(f"Stripe has no {what}")
    raise TryLater(str(reply))
