"""One PaymentIntent per attempt: create, confirm, and cancel it unless it collects.

An intent succeeds at most once and never after it is cancelled, so safety does not rest on the
idempotency key, which Stripe forgets after a day.
"""

from duely.billing.answers import Answer, Decline, DeclineClass, Declined, NotSent, Unknown
from duely.gateways.declines import misconfigured
from duely.gateways.protocol import Charge, GatewayError, TryLater
from duely.gateways.replies import Json, Reply
from duely.gateways.stripe import declines, money, objects
from duely.gateways.stripe.api import Api

_INTENTS = "/v1/payment_intents"
_WITH_CHARGE = ["latest_charge"]
_SAYS_NOTHING = ("idempotency_error", "payment_intent_unexpected_state")


class Charges:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def prepare(self, charge: Charge) -> str | Declined:
        if money.objection(charge.amount):
            return misconfigured("amount_not_supported")
        debit_type = objects.DEBIT_TYPES.get(charge.method.rail)
        reply = await self._api.create(
            _INTENTS,
            charge,
            "create",
            amount=money.UNITS.of(charge.amount),
            currency=charge.amount.currency.lower(),
            customer=charge.method.customer,
            description=charge.description,
            metadata=objects.metadata(charge, charge.cycle),
            allowed_payment_method_types=[debit_type] if debit_type else None,
        )
        if reply.ok:
            return str(reply.body["id"])
        if _is_refusal(reply):
            return misconfigured(str(reply.code))
        raise TryLater(str(reply))

    async def send(self, charge: Charge) -> Answer:
        if charge.gateway_id is None:
            raise ValueError("a Stripe charge must be prepared before it is sent")
        reply = await self._api.post(
            f"{_INTENTS}/{charge.gateway_id}/confirm",
            charge.key("confirm"),
            payment_method=charge.method.token,
            mandate=charge.method.mandate if charge.method.rail in objects.DEBIT_TYPES else None,
            off_session=True,
            expand=_WITH_CHARGE,
        )
        if reply.or_try_later().ok:
            return await self._conclude(reply.body, stop=False)
        if not _is_refusal(reply):
            return reply.unknown()
        by_issuer = reply.status == 402
        refusal = declines.from_error(
            reply.body, DeclineClass.SOFT if by_issuer else DeclineClass.CONFIG
        )
        if refusal.decline_class is DeclineClass.CONFIG:
            return Declined(decline=refusal, gateway_id=charge.gateway_id)
        return await self._cancel(charge.gateway_id, refusal)

    async def look_up(self, charge: Charge, *, stop: bool) -> Answer:
        """With `stop`, an intent that nobody has confirmed yet is cancelled too."""
        try:
            intent_id = charge.gateway_id or await self._find(charge)
        except GatewayError as error:
            return Unknown(reason=str(error))
        if intent_id is None:
            return Unknown(reason="Stripe shows no such payment", search="found_nothing")
        reply = await self._retrieve(intent_id)
        return await self._conclude(reply.body, stop=stop) if reply.ok else reply.unknown()

    async def _conclude(self, intent: Json, *, stop: bool) -> Answer:
        refusal = declines.from_intent(intent)
        if answer := _final(intent, refusal):
            return answer
        if refusal and objects.mark(intent, objects.ON_PAGE):
            # A page's debit failed later. Only that page could confirm again, and it is closed.
            return ended(intent["id"], refusal)
        if refusal or stop:
            return await self._cancel(intent["id"], refusal)
        return Unknown(reason="Stripe has not run this payment")

    async def _cancel(self, intent_id: str, refusal: Decline | None) -> Answer:
        # No fixed key: Stripe would replay one failure to cancel for a day.
        reply = await self._api.post(f"{_INTENTS}/{intent_id}/cancel", None, expand=_WITH_CHARGE)
        if not reply.ok:
            reply = await self._retrieve(intent_id)
        if not reply.ok:
            return reply.unknown()
        answer = _final(reply.body, refusal or declines.from_intent(reply.body))
        return answer or Unknown(reason="Stripe has not confirmed that the payment is cancelled")

    async def _retrieve(self, intent_id: str) -> Reply:
        return await self._api.get(f"{_INTENTS}/{intent_id}", expand=_WITH_CHARGE)

    async def _find(self, charge: Charge) -> str | None:
        """By our reference. A customer's list is always up to date, while search can lag."""
        if charge.method.customer:
            intents = self._api.each(_INTENTS, customer=charge.method.customer)
        else:
            query = f"metadata['{objects.REFERENCE}']:'{charge.reference}'"
            intents = self._api.each(f"{_INTENTS}/search", query=query)
        ours = [i async for i in intents if objects.mark(i, objects.REFERENCE) == charge.reference]
        collecting = [intent for intent in ours if objects.collected(intent)]
        # A failed try on a page proves nothing, as the page may still be open.
        others = [intent for intent in ours if not objects.mark(intent, objects.ON_PAGE)]
        return next((str(intent["id"]) for intent in collecting + others), None)


def ended(intent_id: str, refusal: Decline | None) -> Declined | NotSent:
    """The answer for an intent that can never collect. Only a first send may answer config."""
    if refusal is None or refusal.decline_class is DeclineClass.CONFIG:
        return NotSent(reason="the payment was stopped at Stripe")
    return Declined(decline=refusal, gateway_id=intent_id)


def _final(intent: Json, refusal: Decline | None) -> Answer | None:
    if intent["status"] == "canceled":
        return ended(intent["id"], refusal)
    return objects.collected(intent)


def _is_refusal(reply: Reply) -> bool:
    return reply.status in (400, 401, 402, 403, 404) and reply.code not in _SAYS_NOTHING
