"""Payment links."""

import time
from datetime import UTC, datetime

from duely.sandbox.adyen import wire
from duely.sandbox.adyen.payments import Payments
from duely.sandbox.cards import Card
from duely.sandbox.stand_in import Call, Rejected, Reply
from duely.sandbox.store import Row
from duely.sandbox.world import World

_DAY = 24 * 60 * 60
_STATUSES = {"open": "active", "complete": "completed", "expired": "expired"}
_STATUS_BY_DEBIT = {"pending": "paymentPending", "declined": "expired"}


class Links:
    def __init__(self, world: World, payments: Payments) -> None:
        self._world = world
        self._pages = world.pages
        self._payments = payments

    def create(self, call: Call) -> Reply:
        params = wire.accept(
            call,
            "amount merchantAccount reference",
            "description expiresAt merchantOrderReference metadata recurringProcessingModel "
            "returnUrl reusable shopperEmail shopperLocale shopperReference storePaymentMethodMode",
        )
        page = self._pages.open(
            f"PL{wire.new_reference()}",
            gateway=wire.NAME,
            base_url=str(call.request.base_url),
            subscription=params.get("metadata", {}).get("duely_subscription"),
            amount=wire.major(params["amount"]),
            currency=params["amount"]["currency"],
            description=params.get("description", ""),
            return_url=params.get("returnUrl"),
            expires_at=_expiry(params),
            params=params,
        )
        return Reply(self._link(page), 201)

    def retrieve(self, call: Call) -> Reply:
        return Reply(self._link(self._page(call)))

    def expire(self, call: Call) -> Reply:
        page = self._page(call)
        if wire.accept(call, "status")["status"] != "expired" or page["status"] == "complete":
            return wire.error(422, "14_0391", "The link cannot be given that status.")
        return Reply(self._link(self._pages.table.change(page, status="expired")))

    def tried(self, page: Row, card: Card) -> None:
        params = page["params"]
        stored = {"paymentLinkId": page["id"]}
        stores = params.get("storePaymentMethodMode") == "enabled" and "shopperReference" in params
        if stores and page["status"] == "complete":
            token = wire.new_reference()
            self._world.bank.save_card(wire.NAME, token, card)
            stored |= {
                "tokenization.storedPaymentMethodId": token,
                "tokenization.shopperReference": params["shopperReference"],
            }
        payment = self._payments.charge(params, card, None, stored)
        if page["status"] == "complete":
            self._pages.table.change(page, payment=payment["id"])

    def _page(self, call: Call) -> Row:
        if page := self._pages.get(call.id):
            return page
        raise Rejected(wire.error(422, "14_0390", "There is no such payment link."))

    def _link(self, page: Row) -> Row:
        payment = self._world.bank.charges.get(page.get("payment", ""), {})
        status = _STATUS_BY_DEBIT.get(payment.get("outcome", ""), _STATUSES[page["status"]])
        expires_at = datetime.fromtimestamp(page["expires_at"], UTC).isoformat(timespec="seconds")
        link = {"id": page["id"], "url": page["url"], "status": status, "expiresAt": expires_at}
        return {**page["params"], **link}


def _expiry(params: Row) -> float:
    if "expiresAt" not in params:
        return time.time() + _DAY
    try:
        expires_at = datetime.fromisoformat(params["expiresAt"]).timestamp()
    except ValueError:
        expires_at = 0
    if not 0 < expires_at - time.time() <= 70 * _DAY:
        raise Rejected(wire.error(422, "14_0378", "expiresAt must be within the next 70 days."))
    return expires_at
