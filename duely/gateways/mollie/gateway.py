"""Mollie behind the gateway protocol."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from duely.billing.answers import Answer, DeclineClass, Declined, NotSent, Pending, Unknown
from duely.billing.money import Money
from duely.billing.payments.methods import PaymentMethod
from duely.gateways.adapter import NOT_FOUND, Adapter
from duely.gateways.declines import decline, misconfigured
from duely.gateways.mollie import objects, webhooks
from duely.gateways.news import News
from duely.gateways.offer import Offer
from duely.gateways.options import GatewayOptions, Secret
from duely.gateways.protocol import (
    Charge,
    GatewayError,
    OpenPage,
    Page,
    RefundAnswer,
    RefundRequest,
)
from duely.gateways.replies import (
    Json,
    Reply,
    body_of,
    failed_refund,
    failed_send,
    or_unknown,
    read_first,
)
from duely.gateways.wire import Wire, segment

_NEWEST = {"limit": 250}


def _api_key(key: SecretStr) -> SecretStr:
    if not key.get_secret_value().startswith(("test_", "live_")):
        raise ValueError("must be an API key that starts with test_ or live_")
    return key


class MollieOptions(GatewayOptions):
    api_key: Annotated[Secret, AfterValidator(_api_key)]
    webhook_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """Mollie has no account-wide webhook: each payment names its own."""


class MollieGateway(Adapter):
    key_window = timedelta(hours=1)
    offer = Offer(
        title="Mollie",
        rails=("card", "sepa", "bacs", "wallet"),
        customer="customer ID (cst_...)",
        not_tokens={
            "tr_": "a payment; give the mandate (mdt_...) that it made",
            "sub_": "a subscription that Mollie bills itself; cancel it and give its mandate",
        },
    )

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = settings = MollieOptions.model_validate(options)
        key = settings.api_key.get_secret_value()
        super().__init__(settings, live=key.startswith("live_"), identity=key)
        self._wire = Wire(
            f"{settings.api_base or 'https://api.mollie.com'}/v2",
            settings.timeout,
            lambda body: body.get("field") and f"invalid_{body['field']}",
            {"authorization": f"Bearer {key}"},
        )

    async def check_ready(self) -> None:
        reply = await self._get("/methods", sequenceType="recurring")
        self._require_ready(reply, "mollie.api_key")
        if not reply.body["count"]:
            raise GatewayError("Enable cards, SEPA Direct Debit or PayPal in Mollie's dashboard.")
        if self.live and not self._options.webhook_url:
            raise GatewayError(
                "Set mollie.webhook_url to <public_url>/webhooks/mollie: only webhooks tell of "
                "Mollie's chargebacks."
            )

    async def check_method(self, method: PaymentMethod) -> PaymentMethod | None:
        if method.token:
            mandates = [body_of(await self._mandate(method))]
        else:
            reply = await self._get(f"/customers/{segment(method.customer)}/mandates", **_NEWEST)
            mandates = body_of(reply)["_embedded"]["mandates"]
        for mandate in mandates:
            if mandate["status"] != "invalid":
                return objects.method_of(method.customer, mandate["id"], mandate)
        raise GatewayError("Mollie has no valid mandate for this customer")

    async def prepare(self, charge: Charge) -> Declined | None:
        """A payment refused for its mandate gets a bare 422, so the mandate is asked about."""
        reply = await self._mandate(charge.method)
        if reply.denied:
            return misconfigured(f"http_{reply.status}")
        if reply.status == 404:  # Also seen with another account's key, so this cancels nothing.
            return Declined(decline=decline(DeclineClass.HARD, "mandate_not_found"))
        if reply.status == 410 or read_first(reply)["status"] == "invalid":
            return Declined(decline=decline(DeclineClass.REVOKED, "mandate_invalid"))
        return None

    async def _send(self, charge: Charge) -> Answer:
        reply = await self._pay(
            charge,
            sequenceType="recurring",
            customerId=charge.method.customer,
            mandateId=charge.method.token,
        )
        return objects.answer_of(reply.body) if reply.ok else failed_send(reply)

    @or_unknown
    async def look_up(self, charge: Charge) -> Answer:
        payment = await self._find(charge)
        return objects.answer_of(payment) if payment else NOT_FOUND

    @or_unknown
    async def void(self, charge: Charge) -> Answer:
        payment = await self._find(charge)
        return objects.answer_of(await self._cancelled(payment)) if payment else NOT_FOUND

    async def open_page(self, page: Page, return_url: str) -> OpenPage:
        if objection := self.offer.objection(page.amount):
            raise GatewayError(objection)
        customer = page.gateway_customer
        if customer is None:
            created = await self._post(
                "/customers",
                page.key("customer"),
                email=page.email,
                metadata=objects.metadata(page),
            )
            customer = body_of(created)["id"]
        reply = await self._pay(
            page,
            sequenceType="first",
            customerId=customer,
            redirectUrl=return_url,
            # Bank methods cannot make a mandate without taking money.
            method=None if page.amount.minor else ["creditcard", "paypal"],
        )
        payment = body_of(reply)
        return OpenPage(id=payment["id"], url=payment["_links"]["checkout"]["href"])

    @or_unknown
    async def read_page(self, page: Page, page_id: str) -> Answer:
        return _page_answer(await self._payment(page_id))

    @or_unknown
    async def close_page(self, page: Page, page_id: str) -> Answer:
        payment = await self._payment(page_id)
        if payment["status"] == "open":
            payment = await self._cancelled(payment)
        return _page_answer(payment)

    async def _refund(self, refund: RefundRequest) -> RefundAnswer | Unknown:
        reply = await self._post(
            f"/payments/{segment(refund.payment_id)}/refunds",
            refund.key("refund"),
            amount=self._amount(refund.amount),
            description=f"Refund for subscription {refund.subscription}",
            metadata=objects.metadata(refund),
        )
        return objects.refund_answer(reply.body) if reply.ok else failed_refund(reply)

    @or_unknown
    async def look_up_refund(self, refund: RefundRequest) -> RefundAnswer | Unknown:
        reply = await self._get(f"/payments/{segment(refund.payment_id)}/refunds", **_NEWEST)
        found = _marked(body_of(reply)["_embedded"]["refunds"], refund.reference)
        return objects.refund_answer(found) if found else NOT_FOUND

    async def receive_webhook(self, headers: Mapping[str, str], body: bytes) -> list[News]:
        """Anyone can send this, so it is believed in nothing but which payment to read."""
        if not (id := webhooks.payment_named(body)):
            return []
        reply = await self._get(f"/payments/{id}", embed="refunds,chargebacks")
        return [] if reply.status == 404 else objects.news_of(read_first(reply))

    async def close(self) -> None:
        await self._wire.close()

    async def _find(self, charge: Charge) -> Json | None:
        if charge.gateway_id:
            return await self._payment(charge.gateway_id)
        reply = await self._get(f"/customers/{segment(charge.method.customer)}/payments", **_NEWEST)
        if reply.status == 404:
            return None
        return _marked(body_of(reply)["_embedded"]["payments"], charge.reference)

    async def _payment(self, id: str) -> Json:
        return body_of(await self._get(f"/payments/{segment(id)}"))

    async def _cancelled(self, payment: Json) -> Json:
        if not payment.get("isCancelable"):
            return payment
        return body_of(await self._wire.request("DELETE", f"/payments/{payment['id']}"))

    async def _mandate(self, method: PaymentMethod) -> Reply:
        customer, token = segment(method.customer), segment(method.token)
        return await self._get(f"/customers/{customer}/mandates/{token}")

    async def _pay(self, request: Charge | Page, **fields: Any) -> Reply:
        return await self._post(
            "/payments",
            request.key("payment"),
            amount=self._amount(request.amount),
            description=request.description[:255],
            metadata=objects.metadata(request, request.cycle),
            webhookUrl=self._options.webhook_url,
            **fields,
        )

    def _amount(self, amount: Money) -> Json:
        return {"currency": amount.currency, "value": self.offer.text(amount)}

    async def _get(self, path: str, **query: Any) -> Reply:
        return await self._wire.request("GET", path, params=query)

    async def _post(self, path: str, key: str, **fields: Any) -> Reply:
        body = {name: value for name, value in fields.items() if value is not None}
        return await self._wire.request("POST", path, json=body, headers={"idempotency-key": key})


def _marked(subjects: list[Json], reference: str) -> Json | None:
    return next((each for each in subjects if objects.reference_of(each) == reference), None)


def _page_answer(payment: Json) -> Answer:
    answer = objects.answer_of(payment)
    if isinstance(answer, Declined):
        return NotSent(reason=answer.decline.code)
    # A page that ends pending is not read again, and the mandate may come only with the money.
    if isinstance(answer, Pending) and (payment["status"] == "open" or not answer.saved_method):
        return Unknown(reason=f"the first payment is {payment['status']} at Mollie")
    return answer
