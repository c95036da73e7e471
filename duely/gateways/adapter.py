"""What adapters have in common. From `Adapter` down, it is for decimal amounts."""

from abc import abstractmethod
from typing import ClassVar

from duely import real_time
from duely.billing.answers import Answer, NotSent, Paid, RefundStatus, Unknown
from duely.billing.money import Money
from duely.billing.payments.methods import PaymentMethod
from duely.gateways.declines import misconfigured
from duely.gateways.offer import Offer
from duely.gateways.options import GatewayOptions, fingerprint
from duely.gateways.protocol import (
    Charge,
    Gateway,
    GatewayError,
    OpenPage,
    Page,
    RefundAnswer,
    RefundRequest,
    Unfinished,
)
from duely.gateways.replies import Reply, is_turned_away, or_unknown

NOT_FOUND = Unknown(reason="the gateway lists nothing under this reference", search="found_nothing")
_PACE = 10  # For a gateway that publishes no limit.


class FixedAccount(Gateway):
    """Its settings alone say which account it is, whether that is live, and its pace."""

    def __init__(
        self, options: GatewayOptions, *, live: bool, identity: str, pace: float = _PACE
    ) -> None:
        self._live = live
        self._account = fingerprint(identity)
        self._pace = options.charges_per_second or pace

    @property
    def live(self) -> bool:
        return self._live

    @property
    def account(self) -> str:
        return self._account

    @property
    def charges_per_second(self) -> float:
        return self._pace


class Adapter(FixedAccount):
    offer: ClassVar[Offer]

    @classmethod
    def check_chargeable(cls, method: PaymentMethod, amount: Money) -> None:
        cls.offer.check(method, amount)

    async def send(self, charge: Charge) -> Answer:
        if self.offer.objection(charge.amount):
            return misconfigured("amount_not_supported")
        return await self._send(charge)

    @abstractmethod
    async def _send(self, charge: Charge) -> Answer: ...

    async def refund(self, refund: RefundRequest) -> RefundAnswer | Unknown:
        if objection := self.offer.objection(refund.amount):
            return RefundAnswer(status=RefundStatus.FAILED, reason=objection)
        return await self._refund(refund)

    @abstractmethod
    async def _refund(self, refund: RefundRequest) -> RefundAnswer | Unknown: ...

    def _require_ready(self, reply: Reply, settings: str) -> None:
        title = self.offer.title
        if is_turned_away(reply):
            summary = f"{title} refused the credentials. Check {settings}. It said {reply}"
            raise GatewayError(summary, reply.message)
        if not reply.ok:
            raise GatewayError(f"{title} is not answering: {reply}.")


class SavesOnPages(Adapter):
    """For gateways that cannot call off a page. One that moves no money needs no calling off."""

    pages_take_money = False

    @abstractmethod
    async def _open(self, page: Page, return_url: str) -> OpenPage: ...

    @abstractmethod
    async def _saved(self, page: Page, page_id: str) -> PaymentMethod | None:
        """What the customer has saved there so far. Raises GatewayError or TryLater."""

    async def open_page(self, page: Page, return_url: str) -> OpenPage:
        if page.amount.minor:
            raise GatewayError(f"a page of {self.offer.title} can only save a method")
        return await self._open(page, return_url)

    async def read_page(self, page: Page, page_id: str) -> Answer:
        answer = await self.close_page(page, page_id)
        if isinstance(answer, NotSent) and real_time.now() < page.expires_at:
            return Unfinished(reason="the page is open")
        return answer

    @or_unknown
    async def close_page(self, page: Page, page_id: str) -> Answer:
        if method := await self._saved(page, page_id):
            return Paid(gateway_id=page_id, card=method.card, saved_method=method)
        return NotSent(reason="no method was saved")


def label(charge: Charge) -> str:
    """For a gateway with one free field, which staff read in its dashboard."""
    return f"{charge.subscription}/{charge.cycle}"


def starts_series(charge: Charge) -> bool:
    """Whether the card network has yet to see a payment or verification for this subscription."""
    return charge.starts_series and charge.method.mandate is None
